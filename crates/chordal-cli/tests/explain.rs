//! The page of `chordal explain`, as text. `cargo xtask browser` tries it in a browser.

mod common;

use std::collections::HashSet;

use common::chordal;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const HOSTILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/explain");

fn page(folder: &str, args: &str) -> String {
    let run = chordal(&format!("explain {args} -o -")).current_dir(folder).assert();
    String::from_utf8(run.success().stderr_eq("").get_output().stdout.clone()).unwrap()
}

/// What follows each `lead`, up to the next quote.
fn quoted<'a>(page: &'a str, lead: &str) -> Vec<&'a str> {
    page.split(lead).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn spill_code_has_its_reason_its_cost_and_its_source() {
    let page = page(ROOT, "examples/typo.ra");
    let note = page.split("<aside>").find(|note| note.contains("lives across the call")).unwrap();
    let note = note.split("</aside>").next().unwrap();
    for part in ["spares 6 registers", "Cost ", "typo.c:", "<code>"] {
        assert!(note.contains(part), "no `{part}` in {note}");
    }
}

#[test]
fn every_link_leads_to_one_place_in_the_page() {
    let cases = std::fs::read_dir(format!("{HOSTILE}/../cases/allocated")).unwrap();
    let names = cases.map(|case| case.unwrap().file_name().into_string().unwrap());
    let inputs: Vec<String> = names.filter(|name| name.ends_with(".ra")).collect();
    let page = page(&format!("{HOSTILE}/../cases/allocated"), &inputs.join(" "));
    let ids = quoted(&page, " id=\"");
    let distinct: HashSet<&str> = ids.iter().copied().collect();
    assert_eq!(distinct.len(), ids.len());
    for link in quoted(&page, "href=\"") {
        assert!(distinct.contains(link.strip_prefix('#').unwrap()), "{link} leads nowhere");
    }
}

#[test]
fn names_stay_text() {
    let page = page(HOSTILE, "hostile.ra");
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("two\\nrows"));
    for markup in ["<script", "<img", "<b>", "\" onmouseover"] {
        assert!(!page.contains(markup), "the page has {markup}");
    }
}

#[test]
fn source_is_quoted_only_from_the_folder_given() {
    let secret = "name = &quot;chordal-cli&quot;";
    assert!(!page(HOSTILE, "hostile.ra").contains(secret));
    let dump = std::fs::read_to_string(format!("{HOSTILE}/hostile.ra")).unwrap();
    let run = chordal("explain - --sources ../.. -o -").current_dir(HOSTILE);
    let run = run.stdin(dump.replace("../../Cargo", "Cargo")).assert().success();
    assert!(String::from_utf8_lossy(&run.get_output().stdout).contains(secret));
}

#[test]
fn functions_are_ranked_and_can_be_picked() {
    let titles = |args| quoted(&page(HOSTILE, args), "<span title=\"").join(" ");
    assert_eq!(titles("hostile.ra"), "&lt;script&gt;alert(1)&lt;/script&gt; cheap");
    assert_eq!(titles("hostile.ra --top 1"), "&lt;script&gt;alert(1)&lt;/script&gt;");
    assert_eq!(titles("hostile.ra --function cheap"), "cheap");
    let run = chordal("explain hostile.ra --function dear -o -").current_dir(HOSTILE).assert();
    run.code(1)
        .stdout_eq("")
        .stderr_eq("chordal: error: there is no function `dear` in the input\n");
}

#[test]
fn statistics_come_as_json_too() {
    let run = chordal("alloc hostile.ra --check --stats=json").current_dir(HOSTILE).assert();
    let stats: serde_json::Value =
        serde_json::from_slice(&run.success().get_output().stdout).unwrap();
    assert_eq!((&stats["version"], &stats["checked"]), (&1.into(), &true.into()));
    assert_eq!(stats["functions"][1]["name"], "<script>alert(1)</script>");
    assert_eq!(stats["functions"][1]["stats"]["spills"]["written"], 1);
    assert_eq!(stats["total"]["cost"], 10.0);
}
