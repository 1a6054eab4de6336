use crate::release::generated::testing::Revision;

/// The text after `NAME=`, up to the next comma or line break.
fn password(revision: &Revision, name: &str) -> String {
    let all = Vec::from_iter(revision.data().into_iter().map(|(key, value)| format!("{key}={value},"))).concat();
    let (_, rest) = all.split_once(&format!("{name}=")).unwrap_or_else(|| panic!("no {name} in {all}"));
    rest.split([',', '\n']).next().unwrap().into()
}

/// Ways to pass a generated value through functions. With each, the value must still be traced to its Secret key.
const FORMS: [&str; 16] = [
    "randAlphaNum 16",
    "randAlphaNum 32 | trunc 20",
    "randAlphaNum 16 | sha256sum | trunc 12",
    "uuidv4 | replace `-` ``",
    "randAlpha 12 | lower | b64enc",
    "randBytes 12",
    "randInt 100000000 999999999",
    "randNumeric 12 | atoi | printf `%x`",
    "shuffle `abcdefghijklmnop`",
    "print (randAlpha 1) (randAlphaNum 9)",
    "(dict `a` (randAlpha 12) | toYaml | fromYaml).a",
    "index (splitList `-` uuidv4) 4",
    "tpl `{{ randAlpha 12 }}` $",
    "list (randAlpha 6) (randAlpha 6) | join `_`",
    "randAlpha 12 | b64enc | b64dec | upper",
    "htpasswd `a` (randAlpha 12) | trimPrefix `a:`",
];

#[test]
fn a_value_stays_with_its_item_in_any_form() {
    for form in FORMS {
        let own_keys = format!("{{{{ range .Values.users }}}}\n{{{{ . }}}}: '{{{{ {form} }}}}'\n{{{{ end }}}}");
        let one_key = format!("all: '{{{{ range .Values.users }}}}{{{{ . }}}}={{{{ {form} }}}},{{{{ end }}}}'");
        for entries in [own_keys, one_key] {
            let first = Revision::first(&entries, "users: [alice, bob]");
            let edited = first.next(&format!("other: x\n{entries}"), "users: [carol, bob]");
            let back = edited.with_values("users: [bob, alice, carol]");

            assert_eq!(password(&edited, "bob"), password(&first, "bob"), "{entries}");
            assert!(!["alice", "bob"].iter().any(|it| password(&first, it) == password(&edited, "carol")), "{entries}");
            assert_eq!(password(&back, "alice"), password(&first, "alice"), "{entries}");
            assert_eq!(password(&back, "carol"), password(&edited, "carol"), "{entries}");
        }
    }
}

#[test]
fn a_value_in_any_form_is_recovered_and_outlasts_a_change_around_it() {
    for form in FORMS {
        let entries =
            format!("{{{{ $a := {form} }}}}\nown: '{{{{ $a }}}}'\nurl: 'db://app:{{{{ $a }}}}@{{{{ .Values.host }}}}'");
        let by_helm = Revision::first(&entries, "host: a");

        let next = by_helm.recovered(&entries).with_values("host: elsewhere");

        assert_eq!(next.get("own"), by_helm.get("own"), "{form}");
        assert_eq!(next.get("url"), by_helm.get("url").replace("@a", "@elsewhere"), "{form}");
    }
}

#[test]
fn an_item_is_known_by_its_key_its_name_or_what_is_printed_of_it() {
    let cases = [
        ("$name, $_ :=", "$name", "{bob: 1, dan: 1}", "{al: 1, bob: 2}"),
        ("", ".name", "[{name: bob, role: ro}, {name: dan}]", "[{name: al, role: ro}, {name: bob, role: rw}]"),
        ("", ".who", "[{who: bob, role: ro}, {who: dan}]", "[{who: al, role: ro}, {who: bob}]"),
        ("", ".user", "[{user: bob}, {user: dan, name: Ops}]", "[{user: al, name: Ops}, {user: bob, name: Bob}]"),
    ];
    for (variables, name, before, after) in cases {
        let entries = format!(
            "all: '{{{{ range {variables} .Values.users }}}}{{{{ {name} }}}}={{{{ randAlpha 12 }}}},{{{{ end }}}}'"
        );
        let first = Revision::first(&entries, &format!("users: {before}"));
        let next = first.with_values(&format!("users: {after}"));

        assert_eq!(password(&next, "bob"), password(&first, "bob"), "{name}");
        assert!(!first.get("all").contains(&password(&next, "al")), "{name}");
    }
}

#[test]
fn a_position_in_a_list_is_no_identity() {
    let counted = |label: &str| {
        format!("all: '{{{{ range until (len .Values.users) }}}}{label}{{{{ randAlpha 12 }}}},{{{{ end }}}}'")
    };
    let named = Revision::first(&counted("{{ index $.Values.users . }}="), "users: [alice, bob]");
    let swapped = named.with_values("users: [bob, alice]");
    assert_eq!(password(&swapped, "alice"), password(&named, "alice"));

    let bare = Revision::first(&counted(""), "users: [alice, bob]");
    assert_eq!(bare.with_values("{users: [alice, bob], other: 1}").data(), bare.data());
    assert!(!bare.with_values("users: [bob, alice]").get("all").contains(&bare.get("all")[..12]));
}

#[test]
fn a_loop_over_a_number_keeps_its_values_when_it_grows() {
    let first = Revision::first("all: '{{ range until (int .Values.n) }}{{ randAlpha 12 }},{{ end }}'", "n: 2");
    assert!(first.with_values("n: 3").get("all").starts_with(&first.get("all")));
}

#[test]
fn values_in_one_text_follow_their_sections_through_an_edit() {
    let layouts =
        ["NAME:\n    password: CALL", "[NAME]\n  password = CALL", "- name: NAME\n    password: CALL", "NAME CALL"];
    for layout in layouts {
        let entries = |names: &[&str]| {
            let sections = names.iter().map(|name| layout.replace("NAME", name).replace("CALL", "{{ randAlpha 12 }}"));
            format!("config: |\n  {}", Vec::from_iter(sections).join("\n  "))
        };
        let of = |revision: &Revision, name: &str| {
            let config = revision.get("config");
            config.split_once(name).unwrap().1.split_whitespace().find(|word| word.len() == 12).unwrap().to_owned()
        };
        let first = Revision::first(&entries(&["admin", "guest"]), "");
        for known in [first.clone(), first.recovered(&entries(&["guest", "robot", "admin"]))] {
            let next = known.next(&entries(&["guest", "robot", "admin"]), "");

            assert_eq!(
                [of(&next, "admin"), of(&next, "guest")],
                [of(&first, "admin"), of(&first, "guest")],
                "{layout}"
            );
            assert!(!first.get("config").contains(&of(&next, "robot")), "{layout}");
        }
    }
}

#[test]
fn a_switch_hands_no_value_to_the_next_call() {
    let first = Revision::first("all: 'x={{ if .Values.a }}{{ randAlpha 12 }},{{ end }}{{ randAlpha 12 }}'", "a: true");
    let off = first.with_values("a: false");

    assert_eq!(off.get("all")[2..], first.get("all")[15..]);
    assert_eq!(off.with_values("a: true").data(), first.data());
}

#[test]
fn another_key_gets_another_value() {
    let first = Revision::first("{{ .Values.user }}: '{{ randAlpha 12 }}'", "user: alice");
    assert_ne!(first.with_values("user: bob").get("bob"), first.get("alice"));
}

#[test]
fn a_value_outlasts_a_loop_that_an_edit_puts_around_its_call() {
    let first = Revision::first("admin: '{{ randAlpha 12 }}'", "");
    let next = first.next("{{ range list `guest` `admin` }}\n{{ . }}: '{{ randAlpha 12 }}'\n{{ end }}", "");

    assert_eq!(next.get("admin"), first.get("admin"));
    assert_ne!(next.get("guest"), first.get("admin"));
}

#[test]
fn values_that_pass_through_a_whole_document_keep_their_keys() {
    let first = Revision::first(
        "{{- $all := dict }}{{ range .Values.keys }}{{ $_ := set $all . (randAscii 20) }}{{ end }}
{{- $_ := set $all `pem` (genPrivateKey `ecdsa`) }}{{ toYaml $all | nindent 2 }}",
        "keys: [b, c]",
    );
    let next = first.with_values("keys: [a, c, b]");

    assert!(["b", "c", "pem"].iter().all(|key| next.get(key) == first.get(key)));
    assert_eq!(next.generated.after.credentials.len(), 4);
}

#[test]
fn a_list_in_a_text_names_its_accounts() {
    let pipelines =
        ["tpl (toYaml .Values.users) $", "tpl (toPrettyJson .Values.users) $", "tpl (toJson .Values.users) $"];
    let values = |names: &[&str]| {
        let user = |name: &&str| format!("{{username: {name}, role: reader, password: '{{{{ randAlpha 12 }}}}'}}");
        format!("users: [{}]", Vec::from_iter(names.iter().map(user)).join(", "))
    };
    for pipeline in pipelines {
        let entries = format!("all: |{{{{ {pipeline} | nindent 4 }}}}");
        let of = |revision: &Revision, at: usize| {
            crate::syntax::yaml::read_json("all", &revision.get("all")).unwrap()[0][at]["password"].clone()
        };
        let first = Revision::first(&entries, &values(&["admin", "guest"]));
        for known in [first.clone(), first.recovered(&entries)] {
            let next = known.with_values(&values(&["guest", "eve"]));

            assert_eq!(of(&next, 0), of(&first, 1), "{pipeline}");
            assert!(![0, 1].iter().any(|at| of(&first, *at) == of(&next, 1)), "{pipeline}");
        }
    }
}

#[test]
fn a_value_that_a_helper_remembers_belongs_to_no_item() {
    let entries =
        "{{ range .Values.apps }}{{ if not $.Values.kept }}{{ $_ := set $.Values `kept` (randAlpha 12) }}{{ end }}
{{ . }}: '{{ $.Values.kept }}'{{ end }}";
    let first = Revision::first(entries, "apps: [web]");
    let next = first.with_values("apps: [api, web]");

    assert_eq!([next.get("api"), next.with_values("apps: [web]").get("web")], [first.get("web"), first.get("web")]);
}

#[test]
fn a_call_in_a_text_for_tpl_does_not_go_by_its_offset() {
    let entries = "all: {{ tpl (toYaml .Values.keys) $ | quote }}";
    let values = |keys: &[&str]| {
        format!(
            "keys: {{{}}}",
            Vec::from_iter(keys.iter().map(|key| format!("{key}: '{{{{ randAlpha 12 }}}}'"))).join(",")
        )
    };
    let first = Revision::first(entries, &values(&["cookie", "jwt"]));

    assert!(first.with_values(&values(&["aaa", "cookie", "jwt"])).get("all").ends_with(&first.get("all")));
}
