-- Version 4: the same records as in flat.sql.
CREATE TABLE "rocpd_kernel_dispatch$" (id INTEGER PRIMARY KEY, dispatch_id, event_id,
    start_id, end_id, track_id DEFAULT 1,
    grid_size_x DEFAULT 256, grid_size_y DEFAULT 1, grid_size_z DEFAULT 1,
    workgroup_size_x DEFAULT 64, workgroup_size_y DEFAULT 1, workgroup_size_z DEFAULT 1,
    group_segment_size DEFAULT 512, private_segment_size DEFAULT 0, kernel_id DEFAULT 9);
CREATE TABLE "rocpd_region$" (id, event_id, name_id, track_id, start_id, end_id);
CREATE TABLE "rocpd_track$" (id, pid, tid, agent_id, queue_id);
CREATE TABLE "rocpd_sample$" (id, event_id, track_id, timestamp_id);
CREATE TABLE "rocpd_timestamp$" (id INTEGER PRIMARY KEY, value);
CREATE TABLE "rocpd_info_category$" (id, name);
INSERT INTO "rocpd_timestamp$" (value) VALUES (1000), (1300), (2000), (2500), (900), (2600), (1500);
INSERT INTO "rocpd_info_category$" VALUES (1, 'MARKER_CORE_RANGE_API'), (3, 'HIP_RUNTIME_API');
INSERT INTO "rocpd_kernel_dispatch$" (dispatch_id, event_id, start_id, end_id) VALUES
    (1, 11, 1, 2), (2, 12, 3, 4);
INSERT INTO "rocpd_region$" VALUES (1, 21, 2, 1, 5, 6), (2, 23, 4, 1, 6, 6);
INSERT INTO "rocpd_track$" VALUES (1, :pid, 77, 2, 1);
INSERT INTO "rocpd_sample$" VALUES (1, 22, 1, 7);
