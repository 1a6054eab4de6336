# waybill has `diff` built in. helmfile looks for this file before it passes some flags to it, such as --take-ownership.
name: diff
version: 3.15.0
usage: Show what an upgrade would change
description: Tells helmfile which flags of the helm-diff plugin `waybill diff upgrade` takes
command: waybill diff
