# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_commdiag_global_optspecs
    string join \n h/help V/version
end

function __fish_commdiag_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_commdiag_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_commdiag_using_subcommand
    set -l cmd (__fish_commdiag_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c commdiag -n "__fish_commdiag_needs_command" -s h -l help -d 'Print help'
complete -c commdiag -n "__fish_commdiag_needs_command" -s V -l version -d 'Print version'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "triage" -d 'Run preflight, init-check and the link tests, and give one verdict and the next step'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "init-check" -d 'Start the ranks, form a communicator and move verified data; name the rank and phase that fail'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "ring-test" -d 'Measure bandwidth and latency of each ring link, in each direction'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "mesh-test" -d 'Measure all pairs, or some partners of each rank, and draw them as a heat map'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "bench" -d 'Time a collective over a range of sizes, as nccl-tests and hccl_test do'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "preflight" -d 'Audit the hosts as a rank sees them, and compare them with each other'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "explain" -d 'Find the root cause in job logs, or print the runbook entry for a code'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "launch" -d 'Run your own program as ranks, with the environment set up'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "rank-table" -d 'Generate, validate, show, convert and merge Ascend rank tables'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "report" -d 'Render a saved report again, or compare it with an earlier one'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "completions" -d 'Print the script that completes commands and flags in a shell'
complete -c commdiag -n "__fish_commdiag_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l streams -d 'TCP streams for each link, for NICs that one flow cannot fill [default: 1]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l tolerance -d 'How much slower than similar links a link may be, in percent [default: 15]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l min-bandwidth -d 'The least that any link must reach, such as 90Gbit/s or 20GB/s' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l max-latency -d 'The most that any link\'s one-way latency may be, such as 50us' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l duration -d 'Repeat the test for this long, to catch links that flap' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l suspect -d 'Test this host against every other, and the others only in a ring' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l peers -d 'After the ring, give each rank this many partners on other hosts; 0 stops at the ring' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand triage" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l rendezvous -d 'How the ranks find each other [default: rank-table with --rank-table on HCCL, else control]' -r -f -a "control\t'The id travels through commdiag'
file\t'Through a file in a folder that all hosts share'
shm\t'Through shared memory, in one communicator for each host'
rank-table\t'HCCL reads the rank table, which is copied to each host'
mpi\t'Through MPI_Bcast, where mpirun has started commdiag'"
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l rendezvous-path -d 'The shared folder for --rendezvous file [default: the current one]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l root -d 'The rank that makes the communicator\'s unique id' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l groups -d 'More communicators to keep alive beside the world\'s: tp=8 is each 8 ranks in a row, and dp=4/8 is 4 ranks that are 8 apart' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -l all-collectives -d 'Also verify Reduce, ReduceScatter, AlltoAll and Send/Recv'
complete -c commdiag -n "__fish_commdiag_using_subcommand init-check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l streams -d 'TCP streams for each link, for NICs that one flow cannot fill [default: 1]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l tolerance -d 'How much slower than similar links a link may be, in percent [default: 15]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l min-bandwidth -d 'The least that any link must reach, such as 90Gbit/s or 20GB/s' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l max-latency -d 'The most that any link\'s one-way latency may be, such as 50us' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l duration -d 'Repeat the test for this long, to catch links that flap' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l suspect -d 'Test this host against every other, and the others only in a ring' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand ring-test" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l streams -d 'TCP streams for each link, for NICs that one flow cannot fill [default: 1]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l tolerance -d 'How much slower than similar links a link may be, in percent [default: 15]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l min-bandwidth -d 'The least that any link must reach, such as 90Gbit/s or 20GB/s' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l max-latency -d 'The most that any link\'s one-way latency may be, such as 50us' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l duration -d 'Repeat the test for this long, to catch links that flap' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l suspect -d 'Test this host against every other, and the others only in a ring' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l peers -d 'Give each rank this many partners on other hosts, rather than all' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l seed -d 'Seed for the choice of partners' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -l cross-rail -d 'Also pair each rank with the other rails of the next host'
complete -c commdiag -n "__fish_commdiag_using_subcommand mesh-test" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s b -l minbytes -d 'First size, such as 8, 64K or 1G [default: 32M; with no size flag at all, -b 8 -f 2]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s e -l maxbytes -d 'Last size [default: 32M]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s i -l stepbytes -d 'Add this to each size [default: 1M]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s f -l stepfactor -d 'Multiply each size by this instead' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s n -l iters -d 'Timed iterations of each size' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s w -l warmup-iters -d 'Untimed iterations before them' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s d -l datatype -d 'Type of the elements; fp16, fp32, fp64, bfp16 and bf16 work too' -r -f -a "int8\t''
uint8\t''
int16\t''
uint16\t''
int32\t''
uint32\t''
int64\t''
uint64\t''
half\t''
float\t''
double\t''
bfloat16\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s o -l op -d 'Operation, for the collectives that reduce' -r -f -a "sum\t''
prod\t''
max\t''
min\t''
avg\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s r -l root -d 'Root of broadcast and reduce' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s c -l check -d 'Times that each size is verified on every rank; 0 turns that off' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l duration -d 'Then repeat the last size for this long, and report stalls and dips' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s g -s p -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand bench" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l meet -d 'Where processes that mpirun, srun or the like started find rank 0: its HOST[:PORT], the path of a folder that all share, or mpi [default: by the launcher]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l good-hosts -d 'Write the hosts that passed to a host file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l bundle -d 'Keep the report, the hosts\' facts and counters, and the ranks\' logs in a .tar.gz file' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l share-device -d 'Put all of a host\'s ranks on one GPU, to try NCCL on a machine that has no more; this shows the software stack only'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l allow-busy -d 'Also test accelerators that another process is using; this can disturb its job'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -l dry-run -d 'List the hosts as they were understood, and contact none'
complete -c commdiag -n "__fish_commdiag_using_subcommand preflight" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l list -d 'List every cause'
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l runbook -d 'Print the whole runbook, as Markdown'
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand explain" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l workdir -d 'Folder to run in [default: the current one where a host has it, else its home]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l log-dir -d 'Also keep each rank\'s output in a file in this folder, on this machine' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l grace -d 'How long ranks get to stop before they are killed' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l backend -d 'Communication stack to test [default: auto]' -r -f -a "auto\t'By the devices on each host\'s PCI bus; never tcp on hosts with accelerators'
tcp\t'Host TCP, the path of NCCL\'s and HCCL\'s bootstrap'
nccl\t'NVIDIA GPUs'
hccl\t'Ascend NPUs'"
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l lib -d 'The NCCL or HCCL library on each host, or its folder [default: the one a job would load]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l devices -d 'Accelerators to test, by physical number: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l iface -d 'Interfaces for tcp, one rank each, and for the libraries\' bootstrap [default: what NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME selects, else for tcp the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l ip -d 'IP version [default: 4 where the interfaces have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l ranks-per-host -d 'Ranks on each host [default: one for each accelerator or interface; for tcp on this machine alone, four]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l keep-going -d 'Let the other ranks run on when one fails'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l dry-run -d 'Print each rank\'s variables, and contact no host'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l isolate-devices -d 'Let each rank see only its own accelerator, as many launchers do'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand launch" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -s h -l help -d 'Print help'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "validate" -d 'Report every fault of a table, with its place, what HCCL would do, and the fix'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "generate" -d 'Make a table from the hosts\' own devices and addresses, or offline from YAML'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "show" -d 'Print a table\'s servers, devices and ranks'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "convert" -d 'Write a table in another dialect, or repair it'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "merge" -d 'Join tables, and number their ranks again'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and not __fish_seen_subcommand_from validate generate show convert merge help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l chip -d 'The chip that the table is for [default: any that its content allows]' -r -f -a "910\t''
310p\t''
a2\t''
a3\t''
950\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l for -d 'Also apply this reader\'s rules, including those on the file\'s mode, owner and links' -r -f -a "mindie\t''
torch-npu\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -s H -l hosts -d 'The host of each server, in rank order [default: its host_ip, else its server_id]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l live -d 'Also compare the table with its hosts: devices, addresses, SDIDs and chip'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from validate" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l to -d 'Dialect to write [default: 1.2 for hosts in super pods, else 1.0]' -r -f -a "1.0\t''
1.2\t''
mindie\t''
prefill-decode\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l prefill -d 'For prefill-decode: the first N devices prefill, and the rest decode' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -s o -l output -d 'File to write, with mode 0640 [default: standard output]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l distribute -d 'Also put the table at this path on every host, and check the copies' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -s H -l hosts -d 'Hosts in rank order: a,b or node[01-16] or user@host or host:RANKS [default: the Slurm or PBS allocation, else this machine]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l rank-table -d 'Ascend rank table: its hosts and devices, in its rank order' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l exclude -d 'Hosts to leave out' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l config -d 'YAML: the usual config, or a list of `servers` with their devices, to contact no host' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l devices -d 'Devices of each host, by physical id and in rank order: 0-3,6 [default: all]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l iface -d 'Interface whose address is the host_ip [default: what HCCL_IF_IP or HCCL_SOCKET_IFNAME selects, else the one the host was reached on]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l ip -d 'IP version of the devices\' addresses [default: 4 where they have it]' -r -f -a "4\t''
6\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l ranks-per-host -d 'Take only the first N devices of each host' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l without-addresses -d 'Leave out device_ip, which a table of one server does not need'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l force -d 'Replace files that exist'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from generate" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from show" -l order -d 'Whose rank order to give a cloud group_list, which has no rank ids' -r -f -a "hccl\t'By server_id as text, then by device_id'
modelarts\t'By the number that ends pod_name, then as in the file'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from show" -l format -d 'Form of the list' -r -f -a "table\t''
json\t''"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l to -d 'What to write [default: the table\'s own dialect]' -r -f -a "1.0\t''
1.2\t''
mindie\t''
hostfile\t'`HOST slots=N`, for mpirun, hccl_test and DeepSpeed'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l order -d 'Whose rank order to give a cloud group_list, which has no rank ids' -r -f -a "hccl\t'By server_id as text, then by device_id'
modelarts\t'By the number that ends pod_name, then as in the file'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -s o -l output -d 'File to write, with mode 0640 [default: standard output]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l distribute -d 'Also put the table at this path on every host, and check the copies' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -s H -l hosts -d 'The host of each server, in rank order [default: its host_ip, else its server_id]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l fix -d 'Repair what has one right answer, and list each change'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l force -d 'Replace files that exist'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from convert" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l order -d 'Whose rank order to give a cloud group_list, which has no rank ids' -r -f -a "hccl\t'By server_id as text, then by device_id'
modelarts\t'By the number that ends pod_name, then as in the file'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -s o -l output -d 'File to write, with mode 0640 [default: standard output]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l distribute -d 'Also put the table at this path on every host, and check the copies' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -s H -l hosts -d 'The host of each server, in rank order [default: its host_ip, else its server_id]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l hostfile -d 'Host file of Open MPI, MPICH, hccl_test, DeepSpeed or PBS' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l config -d 'YAML file with defaults and per-host settings; flags beat it' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -s x -l env -d 'Set a variable for the ranks; NAME alone passes on the value in your shell' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l env-script -d 'Script to source on each host before its ranks start' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l timeout -d 'Deadline of one phase, such as 30s or 2m [default: 12s to connect, then 10s for tcp and from 45s for accelerators]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l launcher -d 'How to reach the hosts [default: auto]' -r -f -a "auto\t'srun inside a Slurm job; else the built-in SSH client, or the system\'s where a host needs it'
ssh2\t'The built-in client only'
ssh\t'The system\'s ssh only'
srun\t'A Slurm job step on each host'
command\t'The command that --launch-command gives'
external\t'None: mpirun, srun, torchrun or Kubernetes has started one commdiag for each rank'"
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l launch-command -d 'Reach each host through this command instead of SSH: \'kubectl exec -i {host} --\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l remote-prefix -d 'On each host, run behind this command, such as into a container: \'docker exec -i train\'' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l ssh-user -d 'User for hosts that name none [default: from ~/.ssh/config, else you]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l ssh-port -d 'Port for hosts that name none [default: from ~/.ssh/config, else 22]' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l agent -d 'A commdiag binary for hosts with another CPU type or an older glibc; may be repeated [default: this one, or commdiag-aarch64 and the like beside it]' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l force -d 'Replace files that exist'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l ask-pass -d 'Ask once for the SSH password; scripts set COMMDIAG_SSH_PASSWORD instead'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -l accept-new-host-keys -d 'Trust and record the key of a host that has none recorded; a changed key is still refused'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from merge" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "validate" -d 'Report every fault of a table, with its place, what HCCL would do, and the fix'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "generate" -d 'Make a table from the hosts\' own devices and addresses, or offline from YAML'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "show" -d 'Print a table\'s servers, devices and ranks'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "convert" -d 'Write a table in another dialect, or repair it'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "merge" -d 'Join tables, and number their ranks again'
complete -c commdiag -n "__fish_commdiag_using_subcommand rank-table; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l format -d 'Form of the report on standard output' -r -f -a "table\t''
json\t''
html\t'One page that works offline'
csv\t''
prom\t'For node_exporter\'s textfile collector'
nccl-tests\t'The columns of nccl-tests, for bench'"
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l output -d 'Also write the report to a .json, .html, .csv or .prom file; may be repeated' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l baseline -d 'Flag what got slower, or changed, since this saved report' -r -F
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l baseline-tolerance -d 'How much slower than the baseline the cluster may be, in percent; one host or link may be that twice over' -r
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l schema -d 'Print the JSON Schema of a report'
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l all -d 'List every link and rank, however many there are'
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -l strict -d 'Exit with 1 on a warning too'
complete -c commdiag -n "__fish_commdiag_using_subcommand report" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c commdiag -n "__fish_commdiag_using_subcommand completions" -s h -l help -d 'Print help'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "triage" -d 'Run preflight, init-check and the link tests, and give one verdict and the next step'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "init-check" -d 'Start the ranks, form a communicator and move verified data; name the rank and phase that fail'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "ring-test" -d 'Measure bandwidth and latency of each ring link, in each direction'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "mesh-test" -d 'Measure all pairs, or some partners of each rank, and draw them as a heat map'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "bench" -d 'Time a collective over a range of sizes, as nccl-tests and hccl_test do'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "preflight" -d 'Audit the hosts as a rank sees them, and compare them with each other'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "explain" -d 'Find the root cause in job logs, or print the runbook entry for a code'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "launch" -d 'Run your own program as ranks, with the environment set up'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "rank-table" -d 'Generate, validate, show, convert and merge Ascend rank tables'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "report" -d 'Render a saved report again, or compare it with an earlier one'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "completions" -d 'Print the script that completes commands and flags in a shell'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and not __fish_seen_subcommand_from triage init-check ring-test mesh-test bench preflight explain launch rank-table report completions help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and __fish_seen_subcommand_from rank-table" -f -a "validate" -d 'Report every fault of a table, with its place, what HCCL would do, and the fix'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and __fish_seen_subcommand_from rank-table" -f -a "generate" -d 'Make a table from the hosts\' own devices and addresses, or offline from YAML'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and __fish_seen_subcommand_from rank-table" -f -a "show" -d 'Print a table\'s servers, devices and ranks'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and __fish_seen_subcommand_from rank-table" -f -a "convert" -d 'Write a table in another dialect, or repair it'
complete -c commdiag -n "__fish_commdiag_using_subcommand help; and __fish_seen_subcommand_from rank-table" -f -a "merge" -d 'Join tables, and number their ranks again'
