-- Version 3.1 adds PC samples.
CREATE TABLE "rocpd_gpu_pc_sample$" (id, timestamp, dispatch_id, code_object_id,
    code_object_offset, exec_mask, wave_issued, inst_type, stall_reason);
CREATE TABLE "rocpd_disassembly_data$" (id, code_object_id, code_object_offset, instruction, comment);
INSERT INTO "rocpd_gpu_pc_sample$" VALUES (1, 1100, 1, 3, 4100, '18446744073709551615', 1, 1, 0),
    (2, 1200, 1, 3, 4104, '255', 0, 0, 3), (3, 1250, 1, 3, 4104, '255', 0, 0, 3);
INSERT INTO "rocpd_disassembly_data$" VALUES
    (1, 3, 4100, 'v_add_f32 v0, v0, v1', 'add.hip:3'), (2, 3, 4104, 's_waitcnt vmcnt(0)', '');
