<!-- The embedded engine shares one process with the receivers, and the whole of it should fit in 1 GB.
     The cap counts only the engine's own heap: not Python's, nor about 200 MB of mapped code. -->
<clickhouse>
    <max_server_memory_usage>734003200</max_server_memory_usage>
    <merges_mutations_memory_usage_soft_limit>134217728</merges_mutations_memory_usage_soft_limit>
    <!-- A cgroup's figure would count other processes against the cap. -->
    <memory_worker_use_cgroup>0</memory_worker_use_cgroup>
    <memory_worker_dynamic_hard_limit>0</memory_worker_dynamic_hard_limit>
    <!-- Freed memory that it keeps counts against the cap too. With less, each insert has to fetch its memory anew. -->
    <memory_worker_purge_dirty_pages_threshold_ratio>0.16</memory_worker_purge_dirty_pages_threshold_ratio>

    <mark_cache_size>33554432</mark_cache_size>
    <index_mark_cache_size>8388608</index_mark_cache_size>
    <primary_index_cache_size>16777216</primary_index_cache_size>
    <statistics_cache_size>8388608</statistics_cache_size>
    <query_condition_cache_size>8388608</query_condition_cache_size>
    <compiled_expression_cache_size>8388608</compiled_expression_cache_size>
    <columns_cache_size>0</columns_cache_size>

    <background_pool_size>2</background_pool_size>
    <max_thread_pool_free_size>16</max_thread_pool_free_size>

    <merge_tree>
        <!-- A merge holds a block of each source part and a buffer for each column, so these bound its memory. -->
        <merge_max_block_size_bytes>1048576</merge_max_block_size_bytes>
        <max_parts_to_merge_at_once>16</max_parts_to_merge_at_once>
        <min_columns_to_activate_adaptive_write_buffer>1</min_columns_to_activate_adaptive_write_buffer>
        <!-- A column at a time even for few rows, since one run's row can be tens of megabytes. -->
        <vertical_merge_algorithm_min_rows_to_activate>1</vertical_merge_algorithm_min_rows_to_activate>
        <!-- Source parts stay until a failed write of their successor would have been noticed: see disk_repair.py. -->
        <old_parts_lifetime>10</old_parts_lifetime>
        <cleanup_delay_period>2</cleanup_delay_period>
        <max_cleanup_delay_period>4</max_cleanup_delay_period>
        <cleanup_delay_period_random_add>0</cleanup_delay_period_random_add>
        <max_suspicious_broken_parts_bytes>1099511627776</max_suspicious_broken_parts_bytes>
        <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
    </merge_tree>

    <users_config from_env="SPANLANE_ENGINE_CONFIG"/>
    <profiles>
        <default>
            <!-- Lets a user's WHERE reach the indexes behind a view. The views hide no row that a reader may not see. -->
            <sql_security_view_isolation>transparent</sql_security_view_isolation>
            <max_threads>2</max_threads>
            <!-- The default, 1 GiB, is more than the whole cap, and would leave every query one thread. -->
            <max_threads_min_free_memory_per_thread>134217728</max_threads_min_free_memory_per_thread>
            <max_bytes_before_external_group_by>100000000</max_bytes_before_external_group_by>
            <max_bytes_before_external_sort>100000000</max_bytes_before_external_sort>
            <max_bytes_ratio_before_external_group_by>0</max_bytes_ratio_before_external_group_by>
            <max_bytes_ratio_before_external_sort>0</max_bytes_ratio_before_external_sort>
            <min_free_disk_space_for_temporary_data>67108864</min_free_disk_space_for_temporary_data>
            <input_format_parallel_parsing>0</input_format_parallel_parsing>
            <output_format_parallel_formatting>0</output_format_parallel_formatting>
        </default>
    </profiles>
    <!-- The engine listens on nothing: only this process can act as this user. -->
    <users>
        <default>
            <password></password>
            <profile>default</profile>
            <access_management>1</access_management>
        </default>
    </users>
</clickhouse>
