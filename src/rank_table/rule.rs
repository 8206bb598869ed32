//! Every rule: its name, its weight, what the table's reader does about it, and the fix.

use crate::report::{Code, Severity};

macro_rules! rules {
    ($($variant:ident $name:literal $severity:ident $effect:literal $fix:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule { $($variant,)* }

        impl Rule {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Where it applies to every chip that the table may be for.
            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            pub fn effect(self) -> &'static str {
                match self { $(Self::$variant => $effect,)* }
            }

            pub fn fix(self) -> &'static str {
                match self { $(Self::$variant => $fix,)* }
            }
        }
    };
}

impl Rule {
    /// Whether its repair is a new count.
    pub fn is_count(self) -> bool {
        matches!(self, Self::Count | Self::Doubtful)
    }

    pub fn code(self) -> Code {
        match self {
            Self::Pods | Self::PodMembers | Self::TwoPods | Self::PodOrder | Self::LivePod => {
                Code::SuperpodMisconfigured
            }
            Self::LiveStored => Code::HccnConfStale,
            Self::LiveUnknown => Code::NotTested,
            _ => Code::RanktableInvalid,
        }
    }
}

rules! {
    FileName "file-name" Error
        "HCCL refuses the path (EI0004), after following any links."
        "Give the file a name that ends in .json, with no other .json in its path.";
    FileSize "file-size" Error
        "HCCL refuses the file (EI0004)."
        "Drop the keys that HCCL does not read, or split the job.";
    Encoding "encoding" Error
        "HCCL reads only UTF-8, and calls anything else an invalid file (EI0004)."
        "Save the table as UTF-8; for UTF-16: iconv -f UTF-16 -t UTF-8.";
    NotATable "not-a-table" Error
        "HCCL cannot load it (EI0004)."
        "Check that this is the right file, or make one with commdiag rank-table generate.";
    Syntax "syntax" Error
        "HCCL calls the whole file invalid (EI0004)."
        "Correct the JSON here.";
    Intruder "strict-json" Error
        "HCCL calls the whole file invalid (EI0004)."
        "Remove it.";
    Placeholder "placeholder" Error
        "HCCL refuses the table (EI0004 or EI0014)."
        "This is a template. Fill it in, or make a table with commdiag rank-table generate.";
    OddLabel "placeholder-label" Warning
        "HCCL takes any text here, but tools that look for the host will not find it."
        "Fill in the host's name or address.";
    Misspelt "misspelt-key" Error
        "HCCL ignores the misspelt key, and stops at the missing one (EI0017)."
        "Correct the key. Case matters.";
    MisspeltOption "misspelt-option" Warning
        "HCCL ignores the key, and goes on without the setting."
        "Correct the key. Case matters.";
    Status "status" Error
        "HCCL reads the file again every second for 30 minutes, and then times out."
        "Wait for whatever writes the table to finish. If it is whole, set status to \"completed\".";
    Version "version" Error
        "HCCL picks its parser by version alone, so it refuses the table (EI0014) or asks for another dialect's keys, such as group_count."
        "Give the version that goes with the table's keys.";
    WrongChip "chip" Error
        "Ascend 950 reads only version 2.0, and no other chip reads that."
        "Use a table that was made for this chip. The two kinds cannot be converted.";
    Type "type" Error
        "HCCL reports the key as missing (EI0017), though it is there."
        "Change its type. Ids, counts and ports are strings before version 2.0, and numbers in it.";
    Missing "missing-key" Error
        "HCCL stops at the missing key (EI0017)."
        "Add it.";
    Number "number" Error
        "HCCL refuses the value as a bad parameter."
        "Give a decimal number in that range.";
    Length "length" Error
        "HCCL refuses the value as a bad parameter."
        "Keep it within those limits.";
    Choice "choice" Error
        "HCCL refuses the value."
        "Use one of those words. Case matters.";
    Count "count" Error
        "HCCL refuses the table (EI0014)."
        "Add what is missing from the list, or correct the count.";
    Repeat "repeat" Error
        "HCCL refuses the table (EI0014), and may call the value an IP address."
        "Give each its own value, or remove the entry that was copied.";
    Address "address" Error
        "HCCL refuses the address (EI0014)."
        "Give an IPv4 or IPv6 address, with no host name, space, prefix, port or leading zero.";
    DeviceRange "device-range" Error
        "HCCL refuses the id as a bad parameter."
        "Give the physical id: the N of /dev/davinciN.";
    AddressCount "address-count" Error
        "HCCL refuses the table as a bad parameter."
        "Give every device the same number of addresses.";
    NeedsAddress "needs-address" Error
        "With several servers, HCCL refuses the table (EI0014)."
        "Add the address that hccn_tool -i N -ip -g prints.";
    HostNics "host-nics" Error
        "HCCL uses host NICs if the first rank has a host_ip and no device_ip, and then refuses a server without one."
        "Give every server a host_ip, or every device a device_ip.";
    Family "ip-family" Error
        "With several servers, HCCL refuses a mix of IPv4 and IPv6 (EI0001 or EI0014)."
        "Use one family throughout.";
    Ranks "ranks" Error
        "HCCL needs each rank from 0 to the last exactly once, in any order (EI0014)."
        "Number them again; commdiag rank-table merge FILE does that.";
    UnevenServers "uneven-servers" Error
        "HCCL refuses the table (EI0014)."
        "Use the same number of devices on every server.";
    Backup "backup" Error
        "With retry between super pods switched on, HCCL refuses the table."
        "Use the address of the card's other die, and a port that this die does not use.";
    Pods "super-pods" Error
        "In super pod mode, HCCL refuses the table (EI0014)."
        "List each server, by its server_id, in one super pod.";
    PodMembers "super-device-id" Error
        "In super pod mode, HCCL refuses the table as a bad parameter."
        "Give each device the SDID that npu-smi info -t spod-info prints.";
    LabShape "lab-shape" Error
        "HCCL refuses the table as a bad parameter."
        "List one instance for each device, and 1, 2, 4, 8 or 16 devices for each server.";
    Spare "spare" Error
        "HCCL refuses the table (EI0014)."
        "Use local_id 64 at most once, with a replaced_local_id that no rank has as its local_id.";
    Layers "layers" Error
        "HCCL throws an exception as it loads the table."
        "List layers in rising order, with as many addresses for each rank of one net_instance_id.";
    Shape910 "910-shape" Error
        "HCCL loads the table, and fails on a 910 module when it builds the communicator (EI0014)."
        "Use 1, 2 or 8 devices, or one of the fours 0123, 4567, 0145, 0246, 0347, 1256, 1357, 2367.";
    ClusterIds "cluster-ids" Error
        "vllm-ascend tells its workers apart by cluster_id."
        "Give each device its own number: count through the prefill devices, and on through the decode devices.";
    MindieFile "mindie-file" Error
        "MindIE refuses to start."
        "Use a regular file of at most 10 MiB, owned by the user who runs MindIE, and chmod 640 it.";
    Mindie "mindie" Error
        "MindIE refuses to start."
        "MindIE needs 2 to 60 servers, each with a container_ip and as many devices, each with an address. commdiag rank-table convert --to mindie adds what it can.";
    TorchNpu "torch-npu" Error
        "torch_npu drops the table with only an info line in its log, or fails to load it."
        "Give it a table that HCCL reads, as a regular file that its owner can read. Copy a file out of a ConfigMap volume.";
    LooseNumber "loose-number" Warning
        "HCCL reads the digits at the start, and ignores the rest."
        "Write only digits.";
    TrailingText "trailing-text" Warning
        "HCCL stops reading at the end of the first table."
        "Remove it. To join two tables, give commdiag rank-table merge a file for each.";
    RepeatedKey "repeated-key" Warning
        "HCCL's JSON library keeps the last value."
        "Remove one of them.";
    OddAddress "odd-address" Warning
        "HCCL loads the table, but a link fails (EI0014) if the NIC has another address."
        "Use the address that hccn_tool -i N -ip -g prints.";
    NoAddress "no-address" Warning
        "HCCL loads the table, but RoCE links between servers have no address."
        "Add the address that hccn_tool -i N -ip -g prints.";
    RankOrder "rank-order" Warning
        "HCCL loads the table, but Huawei does not support this order."
        "Number the ranks server by server; commdiag rank-table merge FILE does that.";
    PodOrder "super-pod-order" Warning
        "HCCL loads the table, but Huawei does not support this order."
        "Number the ranks pod by pod; commdiag rank-table merge FILE does that.";
    TwoPods "two-super-pods" Warning
        "HCCL silently takes the later one."
        "List the server in one super pod.";
    PodsIgnored "super-pods-ignored" Warning
        "HCCL ignores it, so super pod mode stays off."
        "Super pods need version \"1.2\" and A3 chips.";
    Mirror "unmirrored-modules" Warning
        "On a server of two modules, HCCL fails (EI0010) unless HCCL_INTRA_ROCE_ENABLE=1."
        "With each device N below 8, use device N+8.";
    NicPattern "nic-pattern" Warning
        "HCCL loads the table, and fails with a bad parameter when it assigns NICs."
        "Give addresses to the same devices on every server.";
    Port "port" Warning
        "HCCL loads the table, but may be unable to listen there."
        "Use ports from 1024 up, and a different host_port for each device of a server.";
    Respelt "respelt-address" Warning
        "HCCL compares only the text, so it lets two devices have one address."
        "Give each device its own address.";
    Doubtful "doubtful" Warning
        "HCCL's parser does not check this."
        "Compare the table with the cluster that it was made for.";
    Roles "roles" Warning
        "A vllm-ascend worker of that role does not find itself in the table, and stops."
        "List the devices of both roles.";
    Coordinators "coordinators" Warning
        "MindIE Motor does not load such a file, though ClusterD makes such tables."
        "To use it as a file, add the coordinators, with their server_ip, as group_id \"0\".";
    ByteOrderMark "byte-order-mark" Warning
        "vllm-ascend reads the file with Python's json.load, which refuses the mark."
        "Save it as UTF-8 without one; commdiag rank-table convert --fix writes it so.";
    NoRetry "no-retry" Note
        "HCCL switches operator retry off, with only a line in its log."
        "If the job relies on retry, give every server a host_ip.";
    OtherReader "other-reader" Note
        "HCCL cannot load this dialect, so it must not be the RANK_TABLE_FILE of an HCCL job."
        "Nothing. For HCCL, use commdiag rank-table convert --to 1.0.";
    LiveDevice "live-device" Error
        "HCCL fails as the rank starts (EI0014)."
        "If the device should be there, look at npu-smi info on its host. Otherwise generate the table again.";
    LiveAddress "live-address" Error
        "HCCL loads the table, and then fails to make the device's links (EI0014)."
        "Generate the table again, or correct the host's address.";
    LivePod "live-super-pod" Error
        "HCCL fails when it builds the communicator (EI0014), or its links time out."
        "Generate the table again.";
    LiveChip "live-chip" Error
        "One HCCL job needs one kind of chip, and a table that suits it."
        "Check that these are the right hosts, and the right table.";
    LiveStored "live-hccn-conf" Warning
        "Programs that read /etc/hccn.conf get the wrong address, and a reboot may restore it."
        "Correct /etc/hccn.conf on the host.";
    LiveUnknown "live-unknown" Warning
        "This part of the table was not compared with the host."
        "Log in as a user who may run npu-smi and hccn_tool; that can take root.";
}
