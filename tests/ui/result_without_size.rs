#[derive(Clone)]
struct Model;

#[cachey::memoize]
fn train() -> std::io::Result<Model> {
    Ok(Model)
}

fn main() {}
