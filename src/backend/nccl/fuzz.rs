//! What NCCL's log and its configuration files might say, spoilt.

use super::{conf, log};
use crate::backend::accelerator::Direction;
use crate::fuzz::mutants;

const LOG: &str = "\
a:7:7 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_4:1/RoCE [RO]
a:7:7 [0] NCCL INFO NET/IB : Made virtual device [2] name=mlx5_0+mlx5_4 speed=400000
a:7:8 [0] NCCL INFO Channel 00/1 : 0[0] -> 1[3] [send] via NET/IB/1/GDRDMA comm 0x55
a:7:8 [0] NCCL INFO Channel 00/1 : 1[3] -> 0[0] [receive] via NET/IB/2/Shared
a:7:8 [0] misc/socket.cc:50 NCCL WARN connect failed, retrying
";

#[test]
fn the_log_gives_only_what_it_holds() {
    let mut named = 0;
    for text in mutants(&[LOG], "NET P2P SHM Socket -> via name=") {
        for direction in [Direction::Send, Direction::Receive] {
            let nic = log::transport(&text, &text, 0, direction, 1).and_then(|it| it.nic);
            named += usize::from(nic.is_some());
            assert!(nic.is_none_or(|nic| !nic.is_empty() && text.contains(&nic)), "{text}");
        }
        assert!(log::warnings(&text).len() <= 6);
        assert!(log::last_warning(&text).is_none_or(|it| !it.contains('\n')), "{text}");
    }
    assert!(named > 100, "only {named} NICs were named");
}

#[test]
fn a_setting_counts_only_as_nccl_would_read_it() {
    let seeds =
        ["NCCL_IB_HCA==mlx5_0:1,mlx5_4", "export NCCL_DEBUG = INFO # why", "#NCCL_ALGO=Ring"];
    for line in mutants(&seeds, "NCCL_ export") {
        let Some(setting) = conf::parse(String::new(), &line) else { continue };
        let literal = format!("{}={}", setting.name, setting.value.unwrap());
        assert_eq!(setting.is_understood, line == literal, "{line}");
    }
}
