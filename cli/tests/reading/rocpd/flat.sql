-- Version 3: two dispatches that take 300 and 500 ns, a range and a mark.
CREATE TABLE "rocpd_kernel_dispatch$" (id INTEGER PRIMARY KEY, dispatch_id, event_id, start,
    "end", pid DEFAULT :pid, tid DEFAULT 77, agent_id DEFAULT 2, queue_id DEFAULT 1,
    grid_size_x DEFAULT 256, grid_size_y DEFAULT 1, grid_size_z DEFAULT 1,
    workgroup_size_x DEFAULT 64, workgroup_size_y DEFAULT 1, workgroup_size_z DEFAULT 1,
    group_segment_size DEFAULT 512, private_segment_size DEFAULT 0, kernel_id DEFAULT 9);
CREATE TABLE "rocpd_region$" (id, event_id, name_id, tid, start, "end");
CREATE TABLE "rocpd_track$" (id, tid);
CREATE TABLE "rocpd_sample$" (id, event_id, track_id, timestamp);
INSERT INTO "rocpd_kernel_dispatch$" (dispatch_id, event_id, start, "end") VALUES
    (1, 11, 1000, 1300), (2, 12, 2000, 2500);
INSERT INTO "rocpd_region$" VALUES (1, 21, 2, 77, 900, 2600), (2, 23, 4, 77, 2700, 2800);
INSERT INTO "rocpd_track$" VALUES (1, 77);
INSERT INTO "rocpd_sample$" VALUES (1, 22, 1, 1500);
