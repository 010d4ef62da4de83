//! The builders against the streams that AMD's aqlprofile makes.

use wavetap_hw::Target;
use wavetap_hw::aql::Packet;

use super::*;

const KINDS: [&str; 2] = ["thread_trace", "marker"];

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every golden of the given kinds, with its name.
fn goldens(kinds: &[&str]) -> Option<Vec<(String, Value)>> {
    let folder = wavetap_testkit::corpus()?.join("pm4-golden");
    let mut found = Vec::new();
    for target in Target::ALL {
        let files = fs::read_dir(folder.join(target.name)).unwrap();
        let cases = files.map(|file| read(&file.unwrap().path()));
        let before = found.len();
        found.extend(
            cases
                .filter(|case| kinds.iter().any(|kind| case["kind"] == *kind))
                .map(|case| (format!("{target} {}", case["case"]), case)),
        );
        assert!(found.len() > before, "no goldens for {target}");
    }
    Some(found)
}

fn hex(value: &Value) -> u64 {
    Hex::deserialize(value).unwrap().0
}

#[test]
fn streams_equal_the_goldens() {
    for (name, golden) in goldens(&KINDS).unwrap_or_default() {
        let built = build(&Case::deserialize(&golden).unwrap()).unwrap();
        for (stream, unmodified) in golden["streams"].as_object().unwrap() {
            let expected = golden["expected"].get(stream).unwrap_or(unmodified);
            assert_eq!(json!(spell(&built[stream.as_str()])), expected["pm4"], "{name} {stream}");
        }
    }
}

#[test]
fn vendor_packets_equal_the_goldens() {
    for (name, golden) in goldens(&KINDS).unwrap_or_default() {
        let family = Case::deserialize(&golden).unwrap().agent.topology().unwrap().target.family;
        for stream in golden["streams"].as_object().unwrap().values() {
            let dwords = stream["dword_count"].as_u64().unwrap() as u32;
            let Packet(bytes) = Packet::pm4(family, hex(&stream["ib_address"]), dwords);
            assert_eq!(bytes.map(|byte| format!("{byte:02x}")).concat(), stream["aql"], "{name}");
        }
    }
}

#[test]
fn buffer_slices_and_headers_equal_the_goldens() {
    for (name, golden) in goldens(&["thread_trace"]).unwrap_or_default() {
        let case = Case::deserialize(&golden).unwrap();
        let (plan, data) = (case.plan().unwrap(), case.address("data").unwrap());
        let ours =
            plan.traced().map(|e| (e.se.into(), data + e.offset, e.capacity, plan.header(e)));
        let theirs = golden["shader_engines"].as_array().unwrap().iter().map(|engine| {
            let [se, capacity] = ["se", "capacity"].map(|key| engine[key].as_u64().unwrap());
            (se, hex(&engine["base"]), capacity, engine.get("header").map(hex))
        });
        assert_eq!(ours.collect::<Vec<_>>(), theirs.collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn what_amd_refuses_is_refused() {
    let Some(corpus) = wavetap_testkit::corpus() else { return };
    let folder = corpus.join("pm4-golden");
    let rejected = read(&folder.join("rejected.json"));
    let rejected = rejected.get("cases").unwrap_or(&rejected).as_array().unwrap();
    for request in rejected.iter().filter(|request| request["kind"] == "thread_trace") {
        let mut case =
            read(&folder.join(request["target"].as_str().unwrap()).join("trace-defaults.json"));
        case["params"] = request["params"].clone();
        let error = build(&Case::deserialize(&case).unwrap()).unwrap_err();
        assert!(error.is::<wavetap_hw::trace::Refusal>(), "{request}: {error}");
    }
}
