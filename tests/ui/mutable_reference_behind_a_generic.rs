#[cachey::memoize]
fn bump<T: cachey::CacheKey + AsMut<[u8]>>(mut bytes: T) {
    bytes.as_mut()[0] += 1;
}

fn main() {
    bump(&mut vec![1]);
}
