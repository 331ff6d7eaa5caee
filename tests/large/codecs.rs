//! `codec = TYPE`.

use std::io::{self, Write};

use cachey::{Cache, CacheSize, Codec, Mapped, memoize};

use crate::{Folder, peak};

/// It has no serde impls.
#[derive(CacheSize, Clone, Debug, PartialEq)]
struct Image(Mapped<u8>);

struct Raw;

/// The first byte picks a fault.
impl Codec<Image> for Raw {
    fn write(image: &Image, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&image.0)?;
        match image.0.first() {
            Some(1) => Err(io::Error::other("on purpose")),
            Some(2) => panic!("on purpose"),
            _ => Ok(()),
        }
    }

    fn read(bytes: Mapped<u8>) -> io::Result<Image> {
        assert!(bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(64));
        match bytes.first() {
            Some(3) => Err(io::Error::other("on purpose")),
            Some(4) => panic!("on purpose"),
            _ => Ok(Image(bytes)),
        }
    }
}

#[memoize(cache = cache, skip(cache), persist, codec = Raw)]
fn image(cache: &Cache, byte: u8, len: usize) -> io::Result<Image> {
    Ok(Image(vec![byte; len].into()))
}

#[test]
fn a_codec_gets_back_what_it_wrote_aligned_and_not_copied() {
    let folder = Folder::new();
    for len in [0, 1, 5000, 8 << 20] {
        let (original, cache) = (image(&folder.cache(), 9, len).unwrap(), folder.cache());
        let (copy, held) = peak(|| image(&cache, 9, len).unwrap());
        assert!(copy == original && cache.stats().disk.hits == 1);
        assert!(held < 1 << 20 || cfg!(not(unix)), "{held}");
    }
}

#[test]
fn an_error_or_a_panic_in_a_codec_is_a_miss() {
    for (fault, stores) in [(1, 0), (2, 0), (3, 1), (4, 1)] {
        let folder = Folder::new();
        for cache in [folder.cache(), folder.cache()] {
            assert_eq!(*image(&cache, fault, 100).unwrap().0, [fault; 100]);
            let disk = cache.stats().disk;
            assert_eq!(
                (disk.hits, disk.stores, disk.rejections),
                (0, stores, 1 - stores)
            );
        }
    }
}

#[test]
fn async_and_lazy_functions_and_entries_use_the_codec() {
    #[memoize(cache = cache, skip(cache), persist, codec = Raw, entry = later_entry)]
    async fn later(cache: &Cache) -> Image {
        Image(vec![7].into())
    }
    #[memoize(cache = cache, skip(cache), lazy, persist, codec = Raw)]
    fn stage(cache: std::sync::Arc<Cache>) -> Image {
        Image(vec![8].into())
    }
    let folder = Folder::new();
    for hits in [0, 2] {
        let cache = std::sync::Arc::new(folder.cache());
        assert_eq!(*futures_lite::future::block_on(later(&cache)).0, [7]);
        assert_eq!(*stage(cache.clone()).get().0, [8]);
        assert_eq!(cache.stats().disk.hits, hits);
    }
    assert_eq!(*later_entry(&folder.cache()).peek().unwrap().0, [7]);
}

/// Redis gives its bytes in memory too, as the folder does those of a small entry.
#[cfg(feature = "arrow")]
#[test]
fn an_arrow_table_that_is_not_mapped_from_this_machines_disk_is_validated() {
    use arrow_array::{RecordBatch, record_batch};
    use cachey::ArrowIpc;

    /// Writes text that is not UTF-8, under a checksum that holds.
    struct Faulty;

    impl Codec<RecordBatch> for Faulty {
        fn write(table: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
            let mut bytes = Vec::new();
            ArrowIpc::write(table, &mut bytes)?;
            let at = bytes.windows(5).position(|it| it == b"whale").unwrap();
            bytes[at] = 0xff;
            out.write_all(&bytes)
        }

        fn read(bytes: Mapped<u8>) -> io::Result<RecordBatch> {
            ArrowIpc::read(bytes)
        }
    }

    #[memoize(cache = cache, skip(cache), persist, codec = Faulty)]
    fn table(cache: &Cache) -> RecordBatch {
        record_batch!(("word", Utf8, ["whale"])).unwrap()
    }
    let folder = Folder::new();
    let (first, second) = (folder.cache(), folder.cache());
    table(&first);
    table(&second);
    let [first, second] = [first, second].map(|cache| cache.stats().disk);
    assert_eq!((first.stores, second.hits, second.faults), (1, 0, 1));
}
