//! What each rank finds in its environment.

use crate::sorted_lines;
use crate::support::{Running, Sandbox};

const TABLE: &str = r#"{"version": "1.0", "status": "completed", "server_list": [{"server_id": "localhost",
  "device": [{"device_id": "5", "rank_id": "0"}, {"device_id": "4", "rank_id": "1"}]}]}"#;

fn printed(sandbox: &Sandbox, flags: &str, text: &str) -> Vec<String> {
    let mut command = sandbox.command(&format!("launch --backend tcp {flags} -- sh -c"));
    // As another job may have left them.
    command.env("RANK", "9").env("MASTER_ADDR", "elsewhere").arg(format!("echo {text}"));
    let outcome = Running::start(&mut command).finish().exits(0);
    sorted_lines(&outcome.stdout)
        .iter()
        .map(|line| line.split_once(": ").unwrap().1.to_owned())
        .collect()
}

#[test]
fn ranks_get_their_numbers_and_one_free_port() {
    let sandbox = Sandbox::new();
    let text = "$RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $NODE_RANK $MASTER_ADDR $RANK_ID";
    assert_eq!(
        printed(&sandbox, "-H localhost:2", text),
        ["0 2 0 2 0 127.0.0.1", "1 2 1 2 0 127.0.0.1"]
    );
    let ports = printed(&sandbox, "-H localhost:2", "$MASTER_PORT");
    assert_eq!(ports[0], ports[1]);
    std::net::TcpListener::bind(("127.0.0.1", ports[0].parse().unwrap())).unwrap();
    assert_eq!(printed(&sandbox, "-x MASTER_PORT=1234", "$MASTER_PORT"), ["1234"]);
}

#[test]
fn devices_are_chosen_and_isolated() {
    let sandbox = Sandbox::new();
    let text = "$CUDA_VISIBLE_DEVICES";
    assert_eq!(printed(&sandbox, "--devices 6,4", text), ["6,4", "6,4"]);
    assert_eq!(printed(&sandbox, "--devices 6,4 --isolate-devices", text), ["6", "4"]);
}

#[test]
fn a_rank_table_sets_ascends_variables_and_is_copied() {
    let sandbox = Sandbox::new();
    sandbox.write("hccl.json", TABLE);
    let text = "$RANK_ID $RANK_SIZE $ASCEND_DEVICE_ID $ASCEND_RT_VISIBLE_DEVICES $HCCL_IF_IP $HCCL_WHITELIST_DISABLE $(cmp hccl.json $RANK_TABLE_FILE && echo same)";
    assert_eq!(
        printed(&sandbox, "--rank-table hccl.json", text),
        ["0 2 1 4,5 127.0.0.1 1 same", "1 2 0 4,5 127.0.0.1 1 same"]
    );
    assert_eq!(
        printed(&sandbox, "--rank-table hccl.json --isolate-devices", text),
        ["0 2 0 5 127.0.0.1 1 same", "1 2 0 4 127.0.0.1 1 same"]
    );
}

#[test]
fn a_dry_run_prints_the_plan_and_no_secret() {
    let sandbox = Sandbox::new();
    // Were a host contacted, this launcher would leave a file.
    let flags = "-H a:2,b --launch-command 'touch {host}' --backend hccl --iface eth1 --isolate-devices -x TOKEN=hush --workdir /work";
    let outcome =
        sandbox.run(&format!("launch --dry-run {flags} -- python 'my train.py'")).exits(0);
    insta::assert_snapshot!(outcome.table());
    assert!(!sandbox.path().join("a").exists());
}
