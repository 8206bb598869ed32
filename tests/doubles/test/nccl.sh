# shellcheck shell=bash disable=SC2154  # self-test sets the variables
# What only the NVIDIA stack does.

nccl_non_blocking_calls_and_finalize() {
    job 'a:0 a:1 b:0' init-polled collectives ring finalize destroy
    expect 2 ^done
}

nccl_has_no_timeout() {
    describe a time_scale=0.0001
    briefly start 0 2 a:0 init
    wait
    expect 0 init=blocked
}

nccl_abort_frees_a_stuck_stream() {
    start 0 2 a:0 init-polled sum post:2:0 sleep:100 abort wait
    start 1 2 a:1 init-polled sum die
    wait
    expect 0 ^done
}

nccl_a_stray_connection_kills_the_root() {
    describe a time_scale=0.002
    job a:0 id stray sleep:100 init
    expect 0 stray=ok 'init=6'
}

nccl_host_id_separates_ranks_on_one_device() {
    NCCL_HOSTID=x start 0 2 a:0 init sum
    NCCL_HOSTID=y start 1 2 a:0 init sum
    wait
    expect 0 ^done 'NET/IB : No device found' '0\[0\] -> 1\[0\] \[send\] via NET/Socket/0'
}

nccl_interface_settings() {
    NCCL_SOCKET_IFNAME=nope job a:0 init
    expect 0 'init=5 Bootstrap : no socket interface found'
    NCCL_SOCKET_IFNAME=nope NCCL_COMM_ID=127.0.0.1:4000 job 'a:0 a:1' init sum
    expect 1 ^done 'Bootstrap: Using lo:127.0.0.1<0>'
}

nccl_logs_name_each_transport() {
    describe a model=pcie-only nics=4
    describe b nics=8 net=ib
    NCCL_DEBUG_FILE=%h.log job 'a:2 b:0' init sum
    expect a.log 'Using \[0\]mlx5_0:1/IB' 'via NET/IB/1/GDRDMA$'
    expect b.log 'via NET/IB/0$'
    job 'a:0 a:1 a:4' init sum
    expect 0 'via P2P/CUMEM'
    expect 1 'via SHM/direct'
}

nccl_old_releases() {
    describe a version=2.27.3
    job a:0 init all-to-all
    expect 0 all-to-all=5
    LD_LIBRARY_PATH=$out/nvidia-old:$out/nvidia job 'a:0 a:1' has:ncclCommInitRankConfig has:ncclAlltoAll init collectives ring
    expect 0 Config=no AlltoAll=no 'version 2.12.12' '0\[1b000\] -> 1\[1c000\] via P2P/IPC' ^done
}

nccl_nvml_lists_a_devices_users() {
    describe a busy=3:4242
    job a:3 users
    expect 0 users=2,4242
}

nccl_sysfs_agrees_with_the_driver() {
    describe a model=pcie-only nics=4 narrow_pcie=5:4 slow_nic=2:200
    DOUBLE_HOST=a.conf "$here/sysfs" sys
    job a:5 bus
    expect 0 bus=0000:3C:00.0
    expect sys/bus/pci/devices/0000:3c:00.0/current_link_width '^4$'
    expect sys/class/infiniband/mlx5_2/ports/1/rate '^200 Gb/sec'
    expect sys/class/infiniband/mlx5_2/device/numa_node 1
    job 'a:4 a:5 a:6' init rate:1 rate:2
    expect 0 'rate:1=15$' 'rate:2=40$'
}
