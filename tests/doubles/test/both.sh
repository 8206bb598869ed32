# shellcheck shell=bash disable=SC2154  # self-test sets the variables
# What both stacks must do.

both_collectives_are_right_across_two_hosts() {
    job 'a:0 a:1 b:0 b:1' init collectives all-to-all all-to-all:v floats ring destroy
    for rank in 0 1 2 3; do expect $rank ^done; done
}

both_collectives_are_right_on_one_rank_and_on_sixteen() {
    job a:0 init collectives all-to-all ring
    expect 0 ^done
    job "$(echo {a,b}:{0..7})" init collectives all-to-all ring
    for rank in {0..15}; do expect "$rank" ^done; done
}

both_links_wait_for_the_first_operation() {
    start 0 2 a:0 init
    briefly start 1 2 a:1 init post:2:0
    wait
    expect 1 init=ok 'post:2:0=(blocked|6)'
}

both_a_send_first_ring_deadlocks() {
    briefly job 'a:0 a:1 a:2' init send-first sleep:500
    expect 0 'send-first=(blocked|6)'
    describe a cool_down=0
    briefly job 'a:0 a:1 a:2' init ring send-first
    expect 0 ring=ok send-first=blocked
}

both_an_id_serves_once() {
    describe a time_scale=0.005
    job 'a:0 a:1' init destroy init
    expect 1 destroy=ok "init=$(pick '6 .*retry count' '9 EI0015')"
}

both_a_device_is_bound_per_thread() {
    job a:0 other-thread
    expect 0 "other-thread=$(pick 201 107002)"
}

both_a_device_cannot_hold_two_ranks() {
    HCCL_NPU_SOCKET_PORT_RANGE=auto job 'a:0 a:0' init
    expect 0 "init=$(pick '5 Duplicate GPU' '1 EI0014.*repeated')"
}

both_memory_is_bounded_and_out_of_the_hosts_reach() {
    describe a memory=100
    job a:0 allocate:60 allocate:50
    expect 0 allocate:60=ok "allocate:50=$(pick 2 207001) "
    job a:0 touch
    expect 0 status=139
}

both_a_dead_driver_gives_its_code() {
    describe a init_error=803
    job a:0
    expect 0 open=803
}

both_visible_devices_renumber() {
    describe a missing=1 'fault=device=6 action=fail:3'
    CUDA_VISIBLE_DEVICES=2,5 ASCEND_RT_VISIBLE_DEVICES=2,5 job a:1 init sum
    expect 0 sum=3
    CUDA_VISIBLE_DEVICES=2,x,5 ASCEND_RT_VISIBLE_DEVICES=5,2 job a:1
    expect 0 "open=$(pick 101 107001)"
}

both_paths_differ_in_speed() {
    describe a "model=$(pick pcie-only a3)"
    job 'a:0 a:1 a:2 a:4' init rate:1 rate:2 rate:3
    expect 1 "rate:1=$(pick 60 200)$"
    expect 2 "rate:2=$(pick 40 80)$"
    expect 0 "rate:3=$(pick 25 80)$"
}

both_a_mistake_in_the_description_is_loud() {
    for line in devcies=3 'fault=action=explode' 'fault=action=slow'; do
        describe a "$line"
        job a:0
        expect 0 'bad host description' status=78
    done
}

both_fault_hang_and_stall() {
    describe a "fault=device=1 call=$(pick nccl Hccl)AllReduce nth=2 action=hang" 'fault=device=0 nth=2 action=stall'
    briefly job 'a:0 a:1' init sum post:2:0 wait
    expect 0 post:2:0=ok wait=blocked
    expect 1 sum=ok post:2:0=blocked
}

both_fault_crash_once() {
    describe a "fault=call=$(pick cuStreamCreate aclrtCreateStream) action=crash once"
    job a:0
    expect 0 status=139
    job a:0
    expect 0 ^done
}

both_fault_fail_in_every_process() {
    describe a "fault=device=0 action=fail:$(pick 2 9)"
    for _ in 1 2; do
        job a:0 init sum
        expect 0 "sum=$(pick '2 Call to ibv_reg_mr' '9 EI0006: \[PID')"
    done
    expect "$(pick 0 plog/debug/plog)" "$(pick 'NCCL WARN Call to' '^\[ERROR\] HCCL.*EI0006')"
}

both_fault_async_error() {
    describe a "fault=action=async-error:$(pick 6 21)"
    job a:0 init post:2:0 wait
    expect 0 post:2:0=ok "wait=$(pick 6 21) async"
}

both_fault_slow() {
    describe a rate.nvlink=80 rate.network=40 'fault=device=0 peer=2 action=slow:4'
    describe b 'fault=action=slow:2'
    job 'a:0 a:1 a:2 b:0' init rate:1 rate:2 rate:3
    expect 1 'rate:1=80$'
    expect 2 'rate:2=20$'
    expect 3 'rate:3=(1?[0-9]|20)$'
}

both_fault_corrupt() {
    describe a 'fault=device=1 action=corrupt offset=40'
    job 'a:0 a:1' init sum
    expect 0 ^done
    expect 1 'wrong at byte 40'
    describe a "fault=device=1 call=$(pick ncclSend HcclBatchSendRecv) action=corrupt offset=8"
    job 'a:0 a:1' init ring
    expect 0 'wrong at byte 8'
}

both_a_remote_peers_death_is_an_async_error() {
    start 0 2 a:0 init sum sum
    start 1 2 b:0 init sum die
    wait
    expect 0 "sum=$(pick 6 21) async"
}
