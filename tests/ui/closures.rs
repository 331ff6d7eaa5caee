use cachey::closure;

struct Options {
    least: usize,
}

fn capture_without_key(options: Options) {
    let _ = closure!(move |word: &str| word.len() > options.least);
}

fn capture_that_is_not_found(inner: fn(u32) -> u32) {
    let _ = closure!(|n: u32| inner(n));
}

fn capture_that_is_changed(_count: u32) {
    let _ = closure!(|n: u32| _count += n);
}

fn other_forms() {
    let _ = closure!(|n| n + 1);
    let _ = closure!(str::len);
    let _ = closure!([&step] || step);
}

fn main() {}
