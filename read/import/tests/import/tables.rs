//! rocprofv3's CSV files, as spreadsheets save them.

use wavetap_capture::{Capture, Status};
use wavetap_import::tables;

fn read(csv: &str) -> Result<Capture, String> {
    let mut captures =
        tables::read(&csv.as_bytes().to_vec().into()).map_err(|error| error.to_string())?;
    Ok(captures.remove(0))
}

/// What a table with `delimiter` makes of `cell` as a counter's value.
fn value(delimiter: char, cell: &str) -> Result<f64, String> {
    let header = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,C,";
    let counts = read(&format!("{}\"{cell}\"", header.replace(',', &delimiter.to_string())))?
        .counts
        .remove(0);
    Ok(counts.values.first().map_or_else(|| counts.figures[0].1, |&(_, count)| count as f64))
}

#[test]
fn numbers_are_read_in_any_local_form_unless_that_is_a_guess() {
    for (delimiter, cell, expected) in [
        (',', "16384.000000", 16384.0),
        (',', "16.384", 16.384),
        (',', "1,234,567", 1_234_567.0),
        (',', "16,384.5", 16384.5),
        (',', "1.5e-03", 0.0015),
        (';', "16384,000000", 16384.0),
        (';', "16.384,25", 16384.25),
        (';', "0,125", 0.125),
        ('\t', "16\u{a0}384", 16384.0),
    ] {
        assert_eq!(value(delimiter, cell), Ok(expected), "{cell}");
    }
    for (delimiter, cell) in [(',', "16,384"), (';', "16.384"), (';', "1.2.3"), (',', "many")] {
        let message = value(delimiter, cell).unwrap_err();
        assert!(
            message.starts_with("line 2: Counter_Value") && message.contains(cell),
            "{message}"
        );
    }
}

#[test]
fn titles_blank_rows_and_moved_columns_change_nothing() {
    let clean =
        "Exec_Mask,Instruction,Instruction_Comment\n3,\"v_mov v0, 1\",a.hip:1\n1,s_endpgm,\n";
    let saved = "\u{feff}My run;;\r\n;;\r\ninstruction;Instruction Comment;EXEC_MASK;\r\n\
                 v_mov v0, 1;a.hip:1; 3;\r\n;;;\r\ns_endpgm;;1;";
    let (clean, saved) = (read(clean).unwrap(), read(saved).unwrap());
    assert_eq!(clean.samples[0].valid(), 2);
    assert_eq!(
        (&*saved.samples, &saved.code[&1].format),
        (&*clean.samples, &clean.code[&1].format)
    );
}

#[test]
fn masks_that_a_spreadsheet_rounded_are_refused() {
    for mask in ["1.84467E+19", "18446744073709500000"] {
        let message = read(&format!("Exec_Mask,Instruction\n1,s_nop\n{mask},s_nop\n")).unwrap_err();
        assert!(message.starts_with("line 3") && message.contains("rounded"), "{message}");
    }
    let exact = "Exec_Mask,Instruction\n18446744073709500000,s_nop\n18446744073709551615,s_nop\n";
    assert_eq!(read(exact).unwrap().samples[0].sites[0].exec_masks.len(), 2);
}

#[test]
fn a_cut_row_or_a_total_is_refused_and_a_negative_count_is_invalid() {
    assert!(
        read("Exec_Mask,Instruction,Correlation_Id\n1,s_nop,1\n1,s_n")
            .unwrap_err()
            .starts_with("line 3")
    );
    let total = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,C,4\n1,Total,,4";
    assert!(read(total).unwrap_err().starts_with("line 3"));
    let negative =
        read("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,SQ_WAVES,-4.0").unwrap();
    assert_eq!(negative.status(), Status::Invalid);
}

/// The status of a table with these rows of dispatch, grid, counter and value.
fn status_of_counts(rows: &[&str]) -> Status {
    let rows: Vec<_> = rows.iter().map(|row| format!("k,{row}\n")).collect();
    let header = "Kernel_Name,Dispatch_Id,Grid_Size,Counter_Name,Counter_Value";
    read(&format!("{header}\n{}", rows.concat())).unwrap().status()
}

#[test]
fn a_zero_is_invalid_only_where_it_cannot_be_true() {
    assert_eq!(status_of_counts(&["1,64,SQ_WAVES,0"]), Status::Invalid);
    assert_eq!(status_of_counts(&["1,64,SQ_INSTS_VALU,0"]), Status::Invalid);
    assert_eq!(status_of_counts(&["1,0,SQ_WAVES,0"]), Status::Complete);
    assert_eq!(status_of_counts(&["1,64,SQ_INSTS_LDS,0"]), Status::Complete);
    let empty_kernel = ["1,64,SQ_INSTS_VALU,0", "2,64,SQ_INSTS_VALU,9"];
    assert_eq!(status_of_counts(&empty_kernel), Status::Complete);
}

#[test]
fn a_table_that_repeats_a_row_or_ends_inside_a_dispatch_is_not_complete() {
    assert_eq!(status_of_counts(&["1,64,A,1", "1,64,A,1"]), Status::Invalid);
    assert_eq!(status_of_counts(&["1,64,A,1", "1,64,B,1", "2,64,A,1"]), Status::Truncated);
    assert_eq!(status_of_counts(&["1,64,A,1", "1,64,B,1", "2,64,C,1"]), Status::Complete);
}

#[test]
fn a_counters_heading_that_was_retyped_is_named_and_a_note_is_passed_over() {
    let table = |heading: &str| {
        read(&format!("Dispatch_ID,GPU_ID,Kernel_Name,SQ_INSTS,{heading}\n0,0,k,5,7\n"))
    };
    assert_eq!(table("SQ_WAVES").unwrap().counts.remove(0).values.len(), 2);
    // pandas gives the second name to a column that two joined passes both have.
    for heading in ["my notes", "SQ_INSTS.1"] {
        assert_eq!(table(heading).unwrap().counts.remove(0).values.len(), 1);
    }
    for heading in ["SQ WAVES", "sq_waves", "TCC-HIT[0]"] {
        let message = table(heading).unwrap_err();
        assert!(message.starts_with("line 1") && message.contains(heading), "{message}");
    }
}
