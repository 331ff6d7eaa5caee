#[async_trait::async_trait]
trait Source {
    async fn load(&self, id: u8) -> u8;
}

struct Remote;

#[async_trait::async_trait]
impl Source for Remote {
    #[cachey::memoize(skip(self))]
    async fn load(&self, id: u8) -> u8 {
        id
    }
}

fn main() {}
