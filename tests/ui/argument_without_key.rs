struct Connection;

#[cachey::memoize]
fn query(id: u32, connection: &Connection) -> u32 {
    let _ = connection;
    id
}

fn main() {}
