-- What every version has. The second dispatch has counters, one of them in two instances.
-- In these files `$` stands for the UUID and `:pid` for the process id.
CREATE TABLE "rocpd_info_node$" (id, hostname);
CREATE TABLE "rocpd_info_process$" (id, pid, command, environment);
CREATE TABLE "rocpd_info_agent$" (id, logical_index, name, extdata);
CREATE TABLE "rocpd_info_code_object$" (id, agent_id, uri, load_base, load_size, load_delta);
CREATE TABLE "rocpd_info_kernel_symbol$" (id, code_object_id, kernel_name, display_name,
    arch_vgpr_count, accum_vgpr_count, sgpr_count, extdata);
CREATE TABLE "rocpd_info_pmc$" (id, name);
CREATE TABLE "rocpd_pmc_event$" (id INTEGER PRIMARY KEY, event_id, pmc_id, value);
CREATE TABLE "rocpd_string$" (id, string);
CREATE TABLE "rocpd_event$" (id, category_id, extdata);
INSERT INTO "rocpd_info_node$" VALUES (1, 'node');
INSERT INTO "rocpd_info_process$" VALUES (:pid, :pid, './app 1', '{"TOKEN": "hunter2"}');
INSERT INTO "rocpd_info_agent$" VALUES (2, 2, 'gfx942', '{"cu_count": 304}');
INSERT INTO "rocpd_info_code_object$" VALUES (3, 2, 'memory://1', 65536, 65536, 65536);
INSERT INTO "rocpd_info_kernel_symbol$" VALUES
    (9, 3, 'add.kd', 'add', 8, 0, 16, '{"kernel_address": {"handle": 69632}}');
INSERT INTO "rocpd_info_pmc$" VALUES (1, 'SQ_WAVES'), (2, 'SQ_INSTS_VALU');
INSERT INTO "rocpd_pmc_event$" VALUES (1, 12, 1, 3.0), (2, 12, 2, 70.0), (3, 12, 1, 1.0);
INSERT INTO "rocpd_string$" VALUES
    (1, 'MARKER_CORE_RANGE_API'), (2, 'roctxThreadRangeA'), (3, 'HIP_RUNTIME_API'), (4, 'hipFree');
INSERT INTO "rocpd_event$" VALUES
    (21, 1, '{"message": "step ''1'' {}"}'), (22, 1, '{"message": "here"}'), (23, 3, '{}');
