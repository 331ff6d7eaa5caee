#[cachey::memoize]
fn opaque(f: impl Fn(u8) -> u8) -> u8 {
    f(1)
}

#[cachey::memoize]
fn named<F>(g: &F) -> u8
where
    F: Fn(u8) -> u8,
{
    g(1)
}

#[cachey::memoize]
fn boxed(h: Box<dyn Fn() -> u8>) -> u8 {
    h()
}

fn main() {}
