//! Baselines on real, shaped links.

use crate::support::Lab;

#[test]
#[ignore = "needs root and the lab"]
fn only_a_baseline_shows_that_every_host_has_slowed() {
    let lab = Lab::up(4);
    let mesh_test = |flags| {
        let hosts = "--backend tcp -H 'node[01-04]' --iface data0";
        lab.measure(&format!("commdiag mesh-test {hosts} --format json {flags}"))
    };
    let compared = || mesh_test("--baseline /shared/old.json");
    mesh_test("--output /shared/old.json").passes();
    assert_eq!(compared().passes().verdicts(), [""; 0]);

    lab.tool("fault slow-tx node02 100mbit");
    assert_eq!(compared().fails().verdicts(), ["slow host node02 send"]);

    lab.tool("heal");
    lab.nodes.iter().for_each(|node| lab.tool(&format!("fault slow-tx {node} 170mbit")));
    assert_eq!(mesh_test("").passes().verdicts(), [""; 0]);
    assert_eq!(compared().fails().verdicts(), ["regression unknown"]);
}
