//! What each dialect's keys must hold, as data. Rules that relate two values are elsewhere.

use Shape::{Address, Choice, Digits, Integer, Object, Objects, Text, Texts};

use crate::rank_table::dialect::Dialect;
use crate::rank_table::key::Key::{self, *};

#[derive(Clone, Copy)]
pub struct Field {
    pub key: Key,
    pub is_needed: bool,
    pub shape: Shape,
}

pub type Fields = &'static [Field];

/// Pairs of numbers are the least and the most: of a value, of bytes, or of items.
#[derive(Clone, Copy)]
pub enum Shape {
    Text(u32, u32),
    /// A number in a string.
    Digits(u32, u32),
    Integer(u32, u32),
    Address,
    Choice(&'static [&'static str]),
    Object(Fields),
    Objects(Fields, u32, u32),
    Texts(&'static Shape, u32, u32),
    /// It is read only in some tables, so another rule looks at it.
    Unread,
}

const fn need(key: Key, shape: Shape) -> Field {
    Field { key, is_needed: true, shape }
}

const fn may(key: Key, shape: Shape) -> Field {
    Field { key, is_needed: false, shape }
}

const fn some(fields: Fields) -> Shape {
    Objects(fields, 1, ANY)
}

pub const ANY: u32 = u32::MAX;
pub const TEXT: Shape = Text(0, ANY);
pub const PORT: Shape = Digits(1, 65535);
const NUMBER: Shape = Digits(0, ANY);
const COUNT: Shape = Digits(1, ANY);
const STATUS: Field = need(Status, TEXT);
const SERVER_ID: Field = need(ServerId, Text(1, 64));

const DEVICE: Fields = &[
    need(DeviceId, NUMBER),
    need(RankId, NUMBER),
    may(DeviceIp, TEXT),
    may(SuperDeviceId, Shape::Unread),
    may(DevicePort, PORT),
    may(HostPort, PORT),
    may(DeviceVnicPort, Shape::Unread),
    may(BackupDeviceIp, Shape::Unread),
    may(BackupDevicePort, Shape::Unread),
];
const SERVER: Fields =
    &[SERVER_ID, may(HostIp, Address), may(ContainerIp, Shape::Unread), need(Device, some(DEVICE))];
const SERVERS: Fields = &[
    STATUS,
    may(ServerCount, NUMBER),
    need(ServerList, some(SERVER)),
    may(SuperPodList, Shape::Unread),
];

pub const SUPER_DEVICE_ID: Shape = NUMBER;
pub const SUPER_PODS: Shape =
    some(&[need(SuperPodId, Text(1, 127)), need(ServerList, some(&[need(ServerId, TEXT)]))]);

const CLOUD_INSTANCE: Fields = &[
    need(PodName, Text(0, 127)),
    SERVER_ID,
    need(Devices, some(&[need(DeviceId, Digits(0, 7)), may(DeviceIp, Shape::Unread)])),
];
const CLOUD_GROUP: Fields = &[
    need(GroupName, Text(0, 127)),
    need(DeviceCount, COUNT),
    need(InstanceCount, COUNT),
    need(InstanceList, some(CLOUD_INSTANCE)),
];
const CLOUD: Fields = &[STATUS, need(GroupCount, COUNT), need(GroupList, some(CLOUD_GROUP))];

const LAB_INSTANCE: Fields = &[
    need(RankId, NUMBER),
    SERVER_ID,
    need(Devices, some(&[need(DeviceId, NUMBER), need(DeviceIp, TEXT)])),
];
const LAB_GROUP: Fields = &[
    need(GroupName, Text(0, 127)),
    need(DeviceNum, COUNT),
    need(ServerNum, COUNT),
    need(InstanceCount, COUNT),
    need(InstanceList, some(LAB_INSTANCE)),
];
const LAB: Fields = &[
    STATUS,
    need(NicLocation, Choice(&["device"])),
    need(GroupCount, COUNT),
    need(GroupList, some(LAB_GROUP)),
];

const NODE_RANK: Fields = &[
    need(RankId, NUMBER),
    may(DeviceId, TEXT),
    may(RankIp, TEXT),
    may(Port, NUMBER),
    may(Sdid, NUMBER),
    may(BindDeviceId, NUMBER),
];
const NODES: Fields = &[
    STATUS,
    need(CollectiveId, Text(0, 127)),
    may(Mode, Choice(&["tcp", "rdma"])),
    may(SubVersion, Choice(&["1.2"])),
    need(NodeList, some(&[need(NodeAddr, Address), need(Ranks, some(NODE_RANK))])),
];

const ADDR_TYPE: Field = need(AddrType, Choice(&["IPV4", "IPV6", "EID"]));
const RANK_ADDRESS: Fields = &[
    ADDR_TYPE,
    need(Addr, TEXT),
    need(Ports, Texts(&Text(1, 32), 1, 16)),
    may(PlaneId, Text(0, 1024)),
    may(BackupAddr, Texts(&TEXT, 0, 16)),
];
const NET_TYPES: &[&str] =
    &["CLOS", "TOPO_FILE_DESC", "1DMESH", "2DMESH", "A3_SERVER", "A2_AX_SERVER"];
const LEVEL: Fields = &[
    need(NetLayer, Integer(0, 7)),
    need(NetInstanceId, Text(1, 1024)),
    may(NetType, Choice(NET_TYPES)),
    may(NetAttr, TEXT),
    need(RankAddrList, Objects(RANK_ADDRESS, 0, 24)),
];
pub const REPLACED_LOCAL_ID: Shape = Integer(0, 63);
const RANK: Fields = &[
    need(RankId, Integer(0, ANY)),
    need(LocalId, Integer(0, 64)),
    need(DeviceId, Integer(0, 64)),
    may(ReplacedLocalId, Shape::Unread),
    may(DevicePort, Integer(1, 65535)),
    may(HostPort, Integer(1, 65535)),
    need(LevelList, Objects(LEVEL, 0, 8)),
    may(ControlPlane, Object(&[ADDR_TYPE, need(Addr, TEXT), need(ListenPort, Integer(1, 65536))])),
];
const RANKS: Fields = &[
    need(RankCount, Integer(1, 65536)),
    may(Detour, Choice(&["true", "false", ""])),
    need(RankList, some(RANK)),
];

const WORKER: Fields = &[
    need(ServerId, Address),
    need(DeviceId, NUMBER),
    need(DeviceIp, TEXT),
    need(ClusterId, Shape::Unread),
    may(SuperPodId, TEXT),
    may(SuperDeviceId, NUMBER),
];
const WORKERS: Fields = &[
    need(PrefillDeviceList, Objects(WORKER, 0, ANY)),
    need(DecodeDeviceList, Objects(WORKER, 0, ANY)),
];

const GLOBAL_ID: Shape = Digits(0, 2048);
const GLOBAL_DEVICE: Fields = &[
    need(DeviceId, GLOBAL_ID),
    need(DeviceIp, Address),
    need(RankId, GLOBAL_ID),
    need(DeviceLogicalId, GLOBAL_ID),
    may(SuperDeviceId, Digits(0, 1 << 30)),
];
/// Devices are read only where prefill and decode are apart, which the table does not say.
const GLOBAL_SERVER: Fields = &[
    need(ServerId, Address),
    need(ServerIp, Address),
    may(Device, Objects(GLOBAL_DEVICE, 0, 128)),
];
pub const INSTANCE_GROUP: Fields = &[need(ServerList, Objects(GLOBAL_SERVER, 0, 96))];
const COORDINATOR: Fields = &[may(ServerId, Shape::Unread), need(ServerIp, Address)];
pub const COORDINATOR_GROUP: Fields = &[need(ServerList, Objects(COORDINATOR, 0, 2))];
const GLOBAL: Fields = &[STATUS, need(ServerGroupList, Objects(&[need(GroupId, NUMBER)], 1, 98))];

pub fn of(dialect: Dialect) -> Fields {
    match dialect {
        Dialect::V10 | Dialect::V12 => SERVERS,
        Dialect::V11 => NODES,
        Dialect::V20 => RANKS,
        Dialect::Cloud => CLOUD,
        Dialect::Lab => LAB,
        Dialect::PrefillDecode => WORKERS,
        Dialect::Global => GLOBAL,
    }
}
