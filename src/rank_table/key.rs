//! The keys that some reader or writer of rank tables knows, as small numbers.

macro_rules! keys {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Key {
            /// Of an item of an array, or of the whole document.
            None,
            Unknown,
            $($variant,)*
        }

        impl Key {
            pub const KNOWN: &[Self] = &[$(Self::$variant,)*];

            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    Self::None | Self::Unknown => "an item",
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

keys! {
    DeviceId "device_id" DeviceIp "device_ip" RankId "rank_id" SuperDeviceId "super_device_id"
    Version "version" Status "status" ServerCount "server_count" ServerList "server_list"
    ServerId "server_id" HostIp "host_ip" ContainerIp "container_ip" Device "device"
    DevicePort "device_port" HostPort "host_port" DeviceVnicPort "device_vnic_port"
    BackupDeviceIp "backup_device_ip" BackupDevicePort "backup_device_port"
    SuperPodList "super_pod_list" SuperPodId "super_pod_id"
    GroupCount "group_count" GroupList "group_list" GroupName "group_name"
    DeviceCount "device_count" InstanceCount "instance_count" InstanceList "instance_list"
    PodName "pod_name" Devices "devices" DeployMode "deploy_mode" DeviceNum "device_num"
    ServerNum "server_num" NicLocation "para_plane_nic_location"
    CollectiveId "collective_id" NodeList "node_list" NodeAddr "node_addr" Ranks "ranks"
    RankIp "rank_ip" Mode "mode" SubVersion "heterog_sub_version" Port "port" Sdid "sdid"
    BindDeviceId "bind_device_id"
    RankCount "rank_count" RankList "rank_list" Detour "detour" LocalId "local_id"
    ReplacedLocalId "replaced_local_id" LevelList "level_list" NetLayer "net_layer"
    NetInstanceId "net_instance_id" NetType "net_type" RankAddrList "rank_addr_list"
    AddrType "addr_type" Addr "addr" Ports "ports" PlaneId "plane_id" BackupAddr "backup_addr"
    ControlPlane "control_plane" ListenPort "listen_port"
    PrefillDeviceList "prefill_device_list" DecodeDeviceList "decode_device_list"
    ClusterId "cluster_id" ServerGroupList "server_group_list" GroupId "group_id"
    ServerIp "server_ip" DeviceLogicalId "device_logical_id"
    HostNicIp "host_nic_ip" NetAttr "net_attr" Items "items" Data "data" HcclJson "hccl.json"
}

const _: () = assert!(Key::KNOWN.len() + 2 <= u128::BITS as usize);

#[derive(Clone, Copy, Default)]
pub struct KeySet(u128);

impl KeySet {
    /// Whether it is new to the set.
    pub fn insert(&mut self, key: Key) -> bool {
        let is_new = !self.contains(key);
        self.0 |= 1 << key as u8;
        is_new
    }

    pub fn contains(self, key: Key) -> bool {
        self.0 >> key as u8 & 1 == 1
    }

    /// The known keys that `name` could be a misspelling of.
    pub fn resembling(name: &str) -> Self {
        let bare = |name: &str| name.to_ascii_lowercase().replace(['_', '-', ' '], "");
        let (name, mut found) = (bare(name), Self::default());
        for &key in Key::KNOWN.iter().filter(|key| key.name().len().abs_diff(name.len()) <= 5) {
            let known = bare(key.name());
            if strsim::osa_distance(&name, &known) <= if known.len() < 9 { 1 } else { 2 } {
                found.insert(key);
            }
        }
        found
    }
}
