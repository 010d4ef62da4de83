//! Encodes the slices of instructions, which are nearly all of a file.
//!
//! prost walks a message twice to learn its length, and that took most of an export's time. These
//! packets are shorter than 128 bytes, so each length is one byte that can be filled in afterwards.

use std::io::{self, Write};

use super::schema::{SEQ_NEEDS_INCREMENTAL_STATE, TYPE_SLICE_BEGIN, TYPE_SLICE_END};

const BATCH_BYTES: usize = 16 << 10;
/// More than the two packets of one slice can take.
const SLICE_BYTES: usize = 256;

/// The fields, by their numbers in [`super::schema`].
const PACKET: u64 = 1;
const TIMESTAMP: u64 = 8;
const SEQUENCE_ID: u64 = 10;
const TRACK_EVENT: u64 = 11;
const SEQUENCE_FLAGS: u64 = 13;
const DEBUG_ANNOTATION: u64 = 4;
const TYPE: u64 = 9;
const NAME: u64 = 10;
const TRACK: u64 = 11;
const SOURCE_LOCATION: u64 = 34;
const ANNOTATION_NAME: u64 = 1;
const ANNOTATION_VALUE: u64 = 4;

/// Slices of one track that have not been written yet.
pub struct Slices {
    track: u64,
    bytes: Vec<u8>,
    length: usize,
}

/// Room for one slice. An index of one byte cannot leave it, and so needs no check.
struct Encoder<'a> {
    bytes: &'a mut [u8; SLICE_BYTES],
    length: u8,
}

impl Slices {
    pub fn new(track: u64) -> Self {
        Self { track, bytes: Vec::new(), length: 0 }
    }

    /// `name`, `source` and the names of `arguments` are ids of interned values.
    #[inline]
    pub fn add(
        &mut self,
        [begin, end]: [u64; 2],
        name: u64,
        source: Option<u64>,
        arguments: [Option<(u64, i64)>; 2],
    ) {
        if self.bytes.len() < self.length + SLICE_BYTES {
            self.bytes.resize(2 * self.length + SLICE_BYTES, 0);
        }
        let bytes = self.bytes[self.length..].first_chunk_mut().expect("room was just made");
        let mut encoder = Encoder { bytes, length: 0 };

        let packet = encoder.begin_packet(begin);
        let event = encoder.begin_message(TRACK_EVENT);
        for (name, value) in arguments.into_iter().flatten() {
            let annotation = encoder.begin_message(DEBUG_ANNOTATION);
            encoder.field(ANNOTATION_NAME, name);
            encoder.field(ANNOTATION_VALUE, value.cast_unsigned());
            encoder.end_message(annotation);
        }
        encoder.field(TYPE, TYPE_SLICE_BEGIN as u64);
        encoder.field(NAME, name);
        encoder.field(TRACK, self.track);
        if let Some(source) = source {
            encoder.field(SOURCE_LOCATION, source);
        }
        encoder.end_message(event);
        encoder.field(SEQUENCE_FLAGS, SEQ_NEEDS_INCREMENTAL_STATE.into());
        encoder.end_message(packet);

        let packet = encoder.begin_packet(end);
        let event = encoder.begin_message(TRACK_EVENT);
        encoder.field(TYPE, TYPE_SLICE_END as u64);
        encoder.field(TRACK, self.track);
        encoder.end_message(event);
        encoder.end_message(packet);
        self.length += usize::from(encoder.length);
    }

    pub fn is_full(&self) -> bool {
        self.length >= BATCH_BYTES
    }

    pub fn move_to(&mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.bytes[..std::mem::take(&mut self.length)])
    }
}

impl Encoder<'_> {
    #[inline(always)]
    fn begin_packet(&mut self, timestamp: u64) -> u8 {
        let packet = self.begin_message(PACKET);
        self.field(TIMESTAMP, timestamp);
        self.field(SEQUENCE_ID, 1);
        packet
    }

    /// Returns where the message's contents begin.
    #[inline(always)]
    fn begin_message(&mut self, field: u64) -> u8 {
        self.varint(field << 3 | 2);
        self.length += 1;
        self.length
    }

    #[inline(always)]
    fn end_message(&mut self, start: u8) {
        self.bytes[usize::from(start - 1)] = self.length - start;
    }

    #[inline(always)]
    fn field(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes[usize::from(self.length)] = value as u8 | 0x80;
            (self.length, value) = (self.length + 1, value >> 7);
        }
        self.bytes[usize::from(self.length)] = value as u8;
        self.length += 1;
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::super::schema::{TracePacket, TrackEvent};
    use super::super::{argument, event};
    use super::*;

    #[test]
    fn a_slice_has_the_bytes_that_prost_gives_it() {
        for number in [0, 127, 128, 1 << 35, u64::MAX] {
            let arguments = [(1, number.cast_signed()), (2, -1)];
            let mut slices = Slices::new(number);
            slices.add([number, number / 2], number, Some(number), arguments.map(Some));
            let mut written = Vec::new();
            slices.move_to(&mut written).unwrap();

            let begin = TrackEvent {
                name_iid: Some(number),
                source_location_iid: Some(number),
                debug_annotations: arguments.map(|(name, value)| argument(name, value)).into(),
                ..event(TYPE_SLICE_BEGIN, number)
            };
            let mut expected = Vec::new();
            for (time, event) in [(number, begin), (number / 2, event(TYPE_SLICE_END, number))] {
                let packet = TracePacket {
                    timestamp: Some(time),
                    trusted_packet_sequence_id: Some(1),
                    sequence_flags: event.name_iid.map(|_| SEQ_NEEDS_INCREMENTAL_STATE),
                    track_event: Some(event),
                    ..Default::default()
                };
                expected.push(0x0a);
                packet.encode_length_delimited(&mut expected).unwrap();
            }
            assert_eq!(written, expected, "{number}");
        }
    }
}
