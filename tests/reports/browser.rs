//! The HTML report in headless Chromium. Screenshots are left in target/tmp/screenshots.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::made::{self, each, read, saved};
use crate::support::{Running, Sandbox, text};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --enable-logging=stderr --dump-dom";

/// Opens the sandbox's run.html, and returns what `probe.js` saw. `script` is a function's body.
fn open(sandbox: &Sandbox, name: &str, width: u32, script: &str) -> Value {
    let probe = include_str!("probe.js");
    let page = read(sandbox, "run.html");
    let page = format!(
        "{page}<script>{probe} probe(({{ canvas, find, mouse, patches }}) => {{ {script} }})</script>"
    );
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    std::fs::create_dir_all(&folder).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(FLAGS.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // As root, it starts only without its sandbox.
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}/{name}", sandbox.path().display()));
    chromium.arg(format!("--screenshot={}/{name}.png", folder.display()));
    chromium.arg(format!("--window-size={width},2900"));
    chromium.arg(format!("file://{}", sandbox.write("probed.html", page).display()));
    let outcome = Running::start(&mut chromium).finish().exits(0);
    let complaints = outcome
        .stderr
        .lines()
        .filter(|line| line.contains("Uncaught") || line.contains("Content Security"));
    assert_eq!(complaints.collect::<Vec<_>>(), [""; 0]);
    let (_, seen) =
        outcome.stdout.rsplit_once(r#"type="application/json">"#).expect("the probe ran");
    let seen: Value = serde_json::from_str(seen.split_once("</script>").unwrap().0).unwrap();
    assert_eq!([&seen["requests"], &seen["images"]], [0, 0]);
    assert_eq!(seen["overflows"], false);
    seen
}

fn page_of(report: &Value, status: i32) -> Sandbox {
    let sandbox = saved(report);
    sandbox.run("report run.json --output run.html").exits(status);
    sandbox
}

#[test]
#[ignore = "needs chromium"]
fn one_dead_link_among_256_hosts_can_be_seen_and_read() {
    let mut report = made::mesh(256, 1, |a, b| if a == 76 || b == 76 { 0.4 } else { 1.0 });
    made::blame(&mut report, 76);
    let dead = each(&mut report, "links")
        .find(|it| it["from"]["rank"] == 200 && it["to"]["rank"] == 130)
        .unwrap();
    (dead["status"], dead["error"]) = ("failed".into(), "no data moved".into());
    (dead["bytes_per_second"], dead["latency_seconds"]) = (Value::Null, Value::Null);
    let sandbox = page_of(&report, 1);
    assert!(read(&sandbox, "run.html").len() < 3 << 20, "small enough for a ticket");

    let script = r#"const tips = label => patches(label).map(at => mouse("mousemove", ...at)).filter(Boolean);
        return [tips("slow, under 50%")[0], tips("failed")]"#;
    let seen = open(&sandbox, "mesh-256", 1100, script);
    assert!(text(&seen["used"][0]).starts_with("node001 → node077: slow\n"), "{}", seen["used"]);
    assert!(
        text(&seen["used"][0]).contains("Gbit/s, 40% of the median\nlatency 12 us"),
        "{}",
        seen["used"]
    );
    assert_eq!(seen["used"][1], json!(["node201 → node131: failed\nnetwork\nno data moved"]));
    assert!(seen["elements"].as_u64() < Some(5000));

    let script = r#"mouse("click", ...patches("failed").at(-1));
        const zoomed = patches("failed");
        return [zoomed.length > 100, mouse("mousemove", ...zoomed.at(-1)), find("button").hidden]"#;
    let zoomed = open(&sandbox, "mesh-256-zoomed", 1100, script);
    assert_eq!(zoomed["used"], json!([true, seen["used"][1][0], false]));
}

#[test]
#[ignore = "needs chromium"]
fn a_cell_shows_the_worst_link_of_the_chosen_path() {
    let mut report = made::rails(12, 4, 1, |a, b| if (a, b) == (2, 6) { 0.88 } else { 1.0 });
    report["links"][0]["status"] = "untested".into();
    let script = r#"const press = key => (canvas.dispatchEvent(new KeyboardEvent("keydown", { key })), find('#tip').textContent);
        const choose = path => (find("select").value = path, find("select").dispatchEvent(new Event("change")));
        const all = press("ArrowRight");
        choose("NVLink");
        const inside = [press("ArrowUp"), press("ArrowLeft")];
        choose("all");
        find("input").value = "E007";
        find("input").dispatchEvent(new Event("input"));
        return [all, ...inside]"#;
    let seen = open(&page_of(&report, 0), "rails", 1100, script);
    let tips = &seen["used"];
    assert!(
        text(&tips[0]).starts_with("node001/2 → node002/2: ok")
            && text(&tips[0]).ends_with("the worst of 4 links"),
        "{tips}"
    );
    assert_eq!(tips[1], "node001 → node002\nnot in this test");
    assert!(text(&tips[2]).starts_with("node001/0 → node001/1: untested"), "{tips}");
}

#[test]
#[ignore = "needs chromium"]
fn a_sweep_is_drawn_under_its_baseline() {
    let sandbox = saved(&made::sweep(|_| 0.7));
    sandbox.write("old.json", made::sweep(|_| 1.0).to_string());
    sandbox.run("report run.json --baseline old.json --output run.html").exits(1);
    let script = r#"const [now, before] = [".apart", ".before"].map(it => find(`.chart ${it} circle:last-child`));
        const floor = find(".chart line").getBoundingClientRect().top;
        const height = it => floor - (it.getBoundingClientRect().top + it.getBoundingClientRect().bottom) / 2;
        return [now.textContent, Math.round(100 * height(now) / height(before))]"#;
    let seen = open(&sandbox, "sweep", 1100, script);
    assert_eq!(seen["used"], json!(["256 MiB, out of place: 8.390 GB/s, 48 ms", 70]));
    assert_eq!(seen["sections"], json!(["findings", "baseline", "sweep", "ranks"]));
}

#[test]
#[ignore = "needs chromium"]
fn every_section_fits_and_text_stays_text() {
    let script = r#"const width = phase => find(`.bar .${phase}`).getBoundingClientRect().width;
        return [Math.round(width("init") / width("device")), find(".odd").innerText, mouse("mousemove", ...patches("failed").at(-1))]"#;
    let sandbox = page_of(&serde_json::from_str(crate::SCHEMA_1).unwrap(), 1);
    let seen = open(&sandbox, "every-section", 1100, script);
    assert_eq!(
        seen["sections"],
        json!(["findings", "baseline", "sweep", "links", "ranks", "drift", "settings"])
    );
    assert_eq!([&seen["used"][0], &seen["used"][1]], [&json!(2), &json!("5.15.0-91\t1\tnode02")]);
    assert!(text(&seen["text"]).starts_with("FAIL mesh-test over nccl"));
    open(&sandbox, "narrow", 500, script);

    let seen = open(&page_of(&made::awkward(), 1), "awkward", 1100, script);
    for shown in [&seen["title"], &seen["used"][1], &seen["used"][2]] {
        assert!(text(shown).contains("</script><img src=x"), "{shown}");
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_live_run_has_a_bar_for_each_rank() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{} --output run.html", crate::INIT_CHECK)).exits(0);
    let seen = open(
        &sandbox,
        "live",
        1100,
        r#"return [...document.querySelectorAll(".bar")].map(it => it.children.length)"#,
    );
    assert_eq!(seen["used"], json!([8, 8, 8, 8]));
}

#[test]
#[ignore = "needs chromium"]
fn every_other_command_has_its_page() {
    for (name, line, section) in [
        ("bench", crate::BURN_IN, "sweep"),
        ("preflight", crate::PREFLIGHT, "checks"),
        ("validate", crate::VALIDATE, "printed"),
        ("explain", crate::EXPLAIN, "printed"),
    ] {
        let sandbox = crate::with_log();
        sandbox.run(&format!("{line} --output run.html"));
        let seen = open(&sandbox, name, 1100, "");
        assert!(seen["sections"].as_array().unwrap().contains(&section.into()), "{seen}");
    }
}
