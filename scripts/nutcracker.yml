# twemproxy in front of four servers. shards.sh fills in its own `listen` and `servers`.
miftah:
  listen: 127.0.0.1:7878
  redis: true
  hash: murmur
  hash_tag: "{}"
  distribution: ketama
  # A shard's keys wait for it to come back. Ejecting it would send their writes to other shards.
  auto_eject_hosts: false
  # One connection to each shard keeps a client's pipelined requests in order.
  server_connections: 1
  timeout: 5000
  backlog: 4096
  # Keys are placed by a shard's name, so its address can change.
  servers:
    - 127.0.0.1:7879:1 shard-1
    - 127.0.0.1:7880:1 shard-2
    - 127.0.0.1:7881:1 shard-3
    - 127.0.0.1:7882:1 shard-4
