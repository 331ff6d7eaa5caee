//! Arguments that can bring code.

use crate::sketch::{Sketch, check};

#[track_caller]
fn assert_widens(text: &str) {
    let text = format!("{text} fn main() {{ «miss:1¦2»; }}");
    assert!(
        Sketch::new(&text).first().version.widened.is_some(),
        "{text}"
    );
    Sketch::new(&text).check_edits();
}

#[test]
fn a_skipped_argument_that_only_receives_brings_no_code() {
    for signature in [
        "(p: impl Fn(u32))",
        "(n: u8, p: &mut (dyn FnMut(&str, Step) + Send))",
        "(p: Option<Box<dyn Fn(u64) -> ()>>)",
        "(p: fn(f32))",
        "<F: FnMut(usize, Vec<u8>) + Sync>(mut p: F)",
        "<W>(p: &mut W) where W: io::Write + ?Sized",
        "(p: &mut impl std::fmt::Write)",
        "(p: Report)",
        "(p: &dyn Progress)",
    ] {
        let text = format!(
            "use std::io; struct Step(u8); type Report = Arc<dyn Fn(u8) + Send + Sync + 'static>;
            pub trait Progress: Send {{ fn step(&mut self, n: u8); }}
            #[memoize(persist, skip(p))] pub fn f{signature} {{}} pub fn other() {{ «hit:1¦2»; }}"
        );
        let sketch = Sketch {
            arguments: &["--crate-type=lib"],
            ..Sketch::new(&text)
        };
        assert_eq!(sketch.first().version.widened, None, "{signature}");
        sketch.check_edits();
    }
}

#[test]
fn an_argument_that_can_answer_still_widens() {
    for signature in [
        "(p: impl Fn(u32) -> bool)",
        "(p: impl Fn(&mut Vec<u8>))",
        "(p: impl Fn(&Shared))",
        "(p: impl Fn(&dyn Fn(u8)))",
        "(p: impl std::io::Write + std::io::Seek)",
        "(p: &mut dyn std::io::Read)",
        "(p: impl Fn(u8), q: impl Fn(u8))",
        "<F: Fn(u8)>(p: F, q: Vec<F>)",
        "<T, F: Fn(T)>(p: F)",
    ] {
        assert_widens(&format!(
            "struct Shared(Cell<u8>); #[memoize(persist, skip(p))] fn f{signature} {{}}"
        ));
    }
}

#[test]
fn a_trait_object_whose_impls_are_in_sight_brings_just_those() {
    check(
        "mod db { pub trait Db { fn rate(&self) -> u8; } } use db::Db as Store; trait Clock { fn now(&self) -> u8; }
        struct Pg(Box<dyn Clock>); impl Store for Pg { fn rate(&self) -> u8 { self.0.now() + base() } }
        fn base() -> u8 { «miss:1¦2» }
        impl<T: db::Db + ?Sized> db::Db for Arc<T> { fn rate(&self) -> u8 { «miss:1¦2» } }
        struct Wall; impl Clock for Wall { fn now(&self) -> u8 { «miss:1¦2» } }
        «miss:¦struct Mock; impl Store for Mock {}»
        struct App { db: Arc<dyn db::Db + Send> }
        #[memoize(persist, skip(app))] fn f(app: &App) -> u8 { app.db.rate() }
        fn main() { let _ = vec![Box::new(Wall) as Box<dyn Clock>]; «hit:1¦2»; }",
    );
}

#[test]
fn a_trait_object_that_can_hold_other_code_widens() {
    for rest in [
        "impl<F: Fn() -> u8> Db for F {}",
        "struct Hook(fn() -> u8); impl Db for Hook {}",
        "struct Any<T>(T); impl<T: Display> Db for Any<T> {}",
        "macro_rules! db { ($t:ty) => { impl<T> Db for $t {} } }",
        "implement!(Db, Pg);",
        "#[derive(Db)] struct Pg;",
    ] {
        assert_widens(&format!(
            "trait Db {{ fn rate(&self) -> u8; }} {rest} #[memoize(persist, skip(db))] fn f(db: &dyn Db) {{}}"
        ));
    }
}

#[test]
fn a_trait_object_behind_an_associated_type_is_found() {
    for parameter in ["&Engine<Dynamic>", "<Dynamic as Backend>::Step", "Indirect"] {
        for implementation in [
            "impl Backend for Dynamic { type Step = Box<dyn Fn() -> u8>; }",
            "macro_rules! backend { ($t:ty) => { impl Backend for Dynamic { type Step = $t; } } } backend!(fn() -> u8);",
        ] {
            assert_widens(&format!(
                "trait Backend {{ type Step; }} struct Dynamic; {implementation}
                struct Engine<B: Backend> {{ step: B::Step }} type Indirect = Vec<Engine<Dynamic>>;
                #[memoize(persist, key(x = 1))] fn f(x: {parameter}) {{}}"
            ));
        }
    }
}

#[test]
fn a_channel_that_can_bring_an_answer_leads_to_the_workers_code() {
    for parameter in [
        "&Sender<(u64, Sender<u64>)>",
        "&mpsc::UnboundedSender<Job>",
        "&Tx<Job>",
        "&Handle",
        "(&Sender<u64>, &Receiver<u64>)",
        "(&Sender<u64>, &Mutex<Vec<u64>>)",
        "&Arc<(Mutex<Vec<u64>>, Condvar)>",
        "&ActorRef<Job>",
    ] {
        assert_widens(&format!(
            "use std::sync::mpsc::SyncSender as Tx;
            enum Job {{ Embed {{ reply: oneshot::Sender<u64> }} }} struct Handle(Sender<Job>);
            #[memoize(persist, skip(queue))] fn f(queue: {parameter}) {{}}"
        ));
    }
}

#[test]
fn a_channel_that_only_reports_or_signals_brings_no_code() {
    for parameter in [
        "&Sender<Step>",
        "(Sender<u8>, Sender<String>)",
        "Receiver<()>",
        "SocketAddr",
    ] {
        check(&format!(
            "struct Step(u8); #[memoize(persist, skip(p))] fn f(p: {parameter}) {{}}
            fn main() {{ «hit:1¦2»; }}"
        ));
    }
}

#[test]
fn how_a_batch_is_shared_out_and_how_many_entries_are_kept_do_not_count() {
    check(
        "fn show() { «hit:1¦2»; } const MOST: usize = «hit:1¦2»;
        #[memoize(persist, batch(«miss:a¦b», max = MOST«hit:¦, concurrency = 2», progress = |done, total| show())«hit:¦, max_entries = 9»)]
        fn f(a: &[u8], b: &[u8]) -> Vec<u8> {}",
    );
}
