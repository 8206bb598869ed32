# shellcheck shell=bash disable=SC2154  # self-test sets the variables
# What only the Ascend stack does.

hccl_the_older_layout_lacks_newer_calls() {
    LD_LIBRARY_PATH=$out/ascend-8.1 job 'a:0 b:0' has:HcclGroupStart has:aclsysGetVersionStr init collectives ring
    expect 0 Start=no Str=no ^done
    job a:0 has:HcclGroupStart has:aclsysGetVersionStr
    expect 0 Start=yes Str=yes
}

hccl_bad_variables_are_errors() {
    for setting in HCCL_CONNECT_TIMEOUT=119 HCCL_IF_IP=127.0.0.9 HCCL_SOCKET_IFNAME=nope; do
        (export "${setting?}" && job a:0 init)
        expect 0 "init=1 EI0001.*${setting%=*}"
    done
}

hccl_timeouts_say_what_was_missing() {
    describe a time_scale=0.005
    start 0 3 a:0 init
    wait
    expect plog/debug/plog 'topo exchange server get socket timeout' 'Failed to connect agent\[1,2,\]'
    rm id
    start 0 2 a:0 init sum
    start 1 2 a:1 init
    wait
    expect 0 'sum=9 EI0006'
    rm id
    HCCL_EXEC_TIMEOUT=60 start 0 2 a:0 init sum sum
    start 1 2 a:1 init sum
    wait
    expect 0 'sum=507048 EI0002'
}

hccl_illegal_groups_are_errors() {
    describe a model=910
    job 'a:3 a:4' init
    expect 0 'init=1 EI0014'
    describe a model=a2-box16
    job 'a:0 a:9' init
    expect 0 'init=1 EI0010'
    job 'a:0 a:1 a:8 a:9' init sum rate:2 rate:3
    expect 0 'rate:2=60$' 'rate:3=1 EI0010'
}

hccl_chips_lack_types_and_operations() {
    job a:0 init post:11:0 post:11:1
    expect 0 post:11:0=ok post:11:1=5
    describe a model=910
    job a:0 init post:11:0
    expect 0 'post:11:0=5 EI0003'
    describe a model=310p
    job 'a:0 a:1' init sum collectives
    expect 0 sum=ok collectives=5
}

hccl_a_killed_process_leaves_its_device_cooling() {
    describe a cool_down=1
    job a:0 init die
    job a:0 init
    expect 0 'init=7 EJ0001'
    job a:1 init
    expect 0 ^done
    job a:0 sleep:1000 init
    expect 0 ^done
}

hccl_a_busy_device_refuses() {
    describe a busy=0:4242
    job a:0 init
    expect 0 'init=7 EI0020'
}

hccl_rank_tables() {
    cat >good <<'TABLE'
{"status": "completed", "version": "1.0", "server_count": "2", "server_list": [
  {"server_id": "127.0.0.1", "device": [{"device_id": "2", "device_ip": "198.19.102.1", "rank_id": "0"}]},
  {"server_id": "127.0.0.2", "device": [{"device_id": "3", "device_ip": "198.19.103.1", "rank_id": "1"}]}]}
TABLE
    sed 's/"1.0"/"1.2"/' good >newer
    sed 's/}]}]}/},]}]}/' good >broken
    sed 's/102/7/' good >stale
    job 'a:2 b:3' table:good collectives destroy table:newer sum table:good
    expect 1 sum=ok table:good=7
    job a:1 table:good
    expect 0 '=1 EI0014'
    job a:2 table:broken
    expect 0 '=4 EI0004'
    job a:2 table:stale
    expect 0 '=1 EJ0004'
}

hccl_tools_follow_the_description() {
    describe a model=a3 missing=2 busy=5:4242 super_pod=3 nic_down=1 slow_nic=0:100 device_ip=0:198.19.7.7
    local PATH=$LD_LIBRARY_PATH:$PATH
    export DOUBLE_HOST=a.conf
    {
        npu-smi info
        npu-smi info -m
        npu-smi info -t spod-info -i 0 -c 1
        hccn_tool -i 0 -ip -g
        hccn_tool -i 0 -speed -g
        hccn_tool -i 1 -link -g
    } >text
    expect text '\| 2 +1 +\| 4242' '1 +1 +2 +3 +Ascend910' 'Pod ID +: 3' ipaddr:198.19.7.7 '100000 Mb/s' DOWN
    "$here/sysfs" --relative sys
    expect sys/bus/pci/devices/0000:8c:00.0/device 0xd803
    expect text 0000:8C:00.0
}
