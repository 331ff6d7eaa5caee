//! What a procedural macro in a path dependency may expand to.

use super::scan::Scan;
use super::vocabulary::TemplateWords;
use crate::build::{LibraryId, Origin};
use crate::program::{Resolution, Target};

impl Scan<'_> {
    /// A procedural macro that can be edited is not run, so its output may hold any of its words.
    pub(super) fn add_procedural(&mut self, found: &Resolution) {
        let program = self.program;
        let editable = |target: &Target| match *target {
            Target::Library(id) if program.libraries.all[id].is_macro => {
                (program.libraries.all[id].origin == Origin::Editable).then_some(id)
            }
            _ => None,
        };
        for id in found
            .targets
            .iter()
            .filter_map(editable)
            .collect::<Vec<LibraryId>>()
        {
            let library = &program.libraries.all[id];
            let krate = program.crate_of[&id];
            let vocabulary =
                self.graph.template_words[krate].get_or_init(|| TemplateWords::of(program, krate));
            if library.has_hidden_sources || vocabulary.builds_names {
                self.found.widening.whole_crate(format!(
                    "the macros of `{}` may name anything",
                    library.name
                ));
            }
            self.observed.docs = true;
            self.add_names_containing(&vocabulary.fragments);
            for word in &vocabulary.words {
                match word.as_str() {
                    "line" | "column" => self.observed.positions = true,
                    "file" => self.observed.path = true,
                    "stringify" => self.observed.spacing = true,
                    "cfg" => self.every_cfg(),
                    _ if word.starts_with("CARGO_MANIFEST") || word == "OUT_DIR" => {}
                    _ if program.build.env.contains_key(word) && word.len() > 1 => {
                        self.variable(word)
                    }
                    _ => {}
                }
                if let Some(name) = program.symbols.find(word) {
                    self.add_anywhere(name);
                }
            }
        }
    }
}
