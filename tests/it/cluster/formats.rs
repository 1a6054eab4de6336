//! What an earlier waybill stored still opens whole. The files under `formats/` never change.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::*;

#[test]
fn format_1_is_read_upgraded_rolled_back_and_uninstalled() {
    let cluster = Cluster::new();
    let stored = include_str!("formats/1.json").replace("NAMESPACE", &cluster.namespace);
    let stored: Value = serde_json::from_str(&stored).unwrap();
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(stored["revision"].to_string().as_bytes()).unwrap();
    cluster.create(&stored["secret"].with("data.revision", BASE64_STANDARD.encode(packer.finish().unwrap())));
    cluster.create(&stored["inventory"]);
    let printed = |words: &str| cluster.waybill(&format!("{words} -o json")).succeeds().json();

    let listed = printed("list")[0].take();
    assert_eq!(json!([listed["chart"], listed["status"], listed["objects"]]), json!(["shop-1.0.0", "deployed", 2]));
    assert_eq!(printed("history app")[0]["description"], "Install");
    assert_eq!(printed("get values app"), json!({"ratio": 1.1, "zones": ["a", true], "size": 3}));
    assert_eq!(printed("get hooks app")[0].name(), "prepare");
    cluster.waybill("get notes app").succeeds().stdout_has("Open the shop.");

    let template = stored["revision"]["basis"]["package"]["templates"][1][1].as_str().unwrap();
    cluster.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 2.0.0}");
    cluster.write("shop/templates/all.yaml", template);
    cluster.waybill("apply app shop --set size=4").succeeds();
    let login = printed("get manifest app --revision 1").as_array().unwrap().last().unwrap().clone();
    assert!(login["data"]["password"].is_string());
    assert_eq!(cluster.get(&login)["data"], login["data"]);

    cluster.waybill("rollback app 1").succeeds();
    assert_eq!(cluster.get(&config_map("settings", ""))["data"]["key"], "3");
    cluster.uninstall("").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}
