#[cachey::memoize]
fn mistyped(n: u8) -> u8 {
    let text: String = n;
    text.len() as u8
}

#[cachey::memoize]
async fn wrong_result(n: u8) -> String {
    n
}

#[cachey::memoize(ttl = 60)]
fn wrong_ttl() {}

fn main() {}
