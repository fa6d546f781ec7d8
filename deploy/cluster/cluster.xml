<!-- For /etc/clickhouse-server/config.d/ on each of three servers, which also run Keeper. See docs/reference/deploy.md. -->
<clickhouse>
    <!-- Keeper's ports have no password: keep 9181 and 9234 to these three servers. -->
    <listen_host>0.0.0.0</listen_host>
    <interserver_http_host from_env="CLUSTER_HOST"/>
    <interserver_http_credentials>
        <user>replica</user>
        <password from_env="CLUSTER_SECRET"/>
    </interserver_http_credentials>

    <macros>
        <shard>1</shard>
        <replica from_env="CLUSTER_HOST"/>
    </macros>

    <remote_servers>
        <spanlane_cluster>
            <secret from_env="CLUSTER_SECRET"/>
            <shard>
                <internal_replication>true</internal_replication>
                <replica><host>clickhouse-1</host><port>9000</port></replica>
                <replica><host>clickhouse-2</host><port>9000</port></replica>
                <replica><host>clickhouse-3</host><port>9000</port></replica>
            </shard>
        </spanlane_cluster>
    </remote_servers>

    <distributed_ddl>
        <path>/clickhouse/task_queue/ddl</path>
    </distributed_ddl>

    <zookeeper>
        <node><host>clickhouse-1</host><port>9181</port></node>
        <node><host>clickhouse-2</host><port>9181</port></node>
        <node><host>clickhouse-3</host><port>9181</port></node>
    </zookeeper>

    <keeper_server>
        <tcp_port>9181</tcp_port>
        <server_id from_env="CLUSTER_SERVER_ID"/>
        <log_storage_path>/var/lib/clickhouse/coordination/log</log_storage_path>
        <snapshot_storage_path>/var/lib/clickhouse/coordination/snapshots</snapshot_storage_path>
        <coordination_settings>
            <!-- Sequential reads ask Keeper for the last quorum insert, and a follower's own answer may be stale. -->
            <quorum_reads>true</quorum_reads>
        </coordination_settings>
        <raft_configuration>
            <server><id>1</id><hostname>clickhouse-1</hostname><port>9234</port></server>
            <server><id>2</id><hostname>clickhouse-2</hostname><port>9234</port></server>
            <server><id>3</id><hostname>clickhouse-3</hostname><port>9234</port></server>
        </raft_configuration>
    </keeper_server>
</clickhouse>
