use super::*;
use crate::files::write::Spool;

const CHECKSUMMED_CODECS: [Compression; 4] =
    [Compression::Gzip, Compression::Deflate, Compression::Bzip2, Compression::Zstd];
const BLOCK_CODECS: [Compression; 2] = [Compression::Snappy, Compression::Lz4];

fn list_codecs() -> impl Iterator<Item = Compression> {
    CHECKSUMMED_CODECS.into_iter().chain(BLOCK_CODECS)
}

fn compress_bytes(codec: Compression, text: &[u8]) -> Vec<u8> {
    let spool = Spool::default();
    codec.writer(spool.clone()).unwrap().write_all(text).unwrap();
    spool.take()
}

fn decompress_bytes(codec: Compression, stream: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    codec.reader(io::Cursor::new(stream.to_vec())).unwrap().read_to_end(&mut text)?;
    Ok(text)
}

fn generate_text(seed: u64, line_count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..line_count).flat_map(|id| format!("{id},{}\n", random.u32(..)).into_bytes()).collect()
}

#[test]
fn concatenated_streams_are_all_read() {
    let parts = [0, 3, 0, 0, 20_000, 1, 0].map(|line_count| generate_text(1, line_count));
    for codec in list_codecs() {
        let stream: Vec<_> = parts.iter().flat_map(|part| compress_bytes(codec, part)).collect();
        assert!(decompress_bytes(codec, &stream).unwrap() == parts.concat(), "{codec:?}");
    }
}

#[test]
fn every_truncation_inside_a_stream_is_an_error() {
    for codec in list_codecs() {
        let single = compress_bytes(codec, &generate_text(2, 20));
        let stream = single.repeat(2);
        for length in (1..stream.len()).filter(|&length| length != single.len()) {
            assert!(decompress_bytes(codec, &stream[..length]).is_err(), "{codec:?}, {length}");
        }
    }
}

#[test]
fn trailing_garbage_is_an_error() {
    for codec in list_codecs() {
        let stream = compress_bytes(codec, &generate_text(3, 20));
        for garbage in [&b"\n"[..], b"\0", b"21,22\n", &[0xff; 64], &[0; 7]] {
            let damaged = [&stream, garbage].concat();
            assert!(decompress_bytes(codec, &damaged).is_err(), "{codec:?}, {garbage:?}");
        }
    }
}

#[test]
fn no_bit_flip_changes_checksummed_data_or_panics() {
    let text = generate_text(4, 20);
    for codec in list_codecs() {
        let stream = compress_bytes(codec, &text);
        for bit in 0..stream.len() * 8 {
            let mut damaged = stream.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            match decompress_bytes(codec, &damaged) {
                Ok(actual) if BLOCK_CODECS.contains(&codec) => assert_eq!(actual.len(), text.len()),
                Ok(actual) => assert!(actual == text, "{codec:?}, bit {bit}"),
                Err(_) => {}
            }
        }
    }
}

/// Hadoop writes such a block for one large write, and an empty block when it closes the file.
#[test]
fn block_of_several_chunks_and_empty_block_are_read() {
    let parts = [5, 6].map(|seed| generate_text(seed, 100));
    for codec in BLOCK_CODECS {
        let mut stream = (parts.concat().len() as u32).to_be_bytes().to_vec();
        for part in &parts {
            stream.extend(&compress_bytes(codec, part)[4..]);
        }
        stream.extend([0; 4]);
        assert_eq!(decompress_bytes(codec, &stream.repeat(2)).unwrap(), parts.concat().repeat(2));
    }
}
