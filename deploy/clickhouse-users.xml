<!-- For users.d of a ClickHouse server that serves only spanlane. docs/reference/deploy.md names the releases that take it. -->
<clickhouse>
    <profiles>
        <spanlane>
            <!-- The views run as their definer. Without this, a look-up through one scans the whole table. -->
            <sql_security_view_isolation>transparent</sql_security_view_isolation>
        </spanlane>
        <spanlane_reader>
            <!-- 2 lets a client choose formats and the like; the constraints keep the limits. -->
            <readonly>2</readonly>
            <max_execution_time>60</max_execution_time>
            <max_memory_usage>1000000000</max_memory_usage>
            <max_result_bytes>67108864</max_result_bytes>
            <constraints>
                <!-- Grafana's driver asks for its own timeout, by default 60 s, and a few seconds more. -->
                <max_execution_time><min>0.01</min><max>120</max></max_execution_time>
                <max_memory_usage><const/></max_memory_usage>
                <max_result_bytes><const/></max_result_bytes>
            </constraints>
        </spanlane_reader>
    </profiles>
    <users>
        <!-- It has no password. -->
        <default remove="remove"/>
        <spanlane>
            <password_sha256_hex from_env="SPANLANE_WRITER_SHA256"/>
            <networks><ip>::/0</ip></networks>
            <profile>spanlane</profile>
            <grants>
                <query>GRANT SELECT, INSERT, ALTER, CREATE DATABASE, CREATE TABLE ON spanlane_store.*</query>
                <query>GRANT SELECT, CREATE DATABASE, CREATE VIEW, DROP VIEW ON spanlane.*</query>
                <!-- To find the files that still hold erased rows, and for the `storage` view. -->
                <query>GRANT SELECT ON system.parts</query>
                <!-- Only for replicating over a cluster. -->
                <query>GRANT CLUSTER ON *.*</query>
                <query>GRANT SELECT ON system.clusters</query>
            </grants>
        </spanlane>
        <spanlane_reader>
            <password_sha256_hex from_env="SPANLANE_READER_SHA256"/>
            <networks><ip>::/0</ip></networks>
            <profile>spanlane_reader</profile>
            <grants>
                <query>GRANT SELECT ON spanlane.*</query>
            </grants>
        </spanlane_reader>
    </users>
</clickhouse>
