//! The encoding of an outline. `docs/format.md` specifies it.

use crate::encoding::{Input, put_count, put_text};
use crate::{ArgumentOutline, Outline, StageOutline};

/// The most items that any list of an outline has.
const MAX_ITEMS: usize = 1_024;

pub(crate) fn encode(outline: &Outline) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_text(&mut bytes, outline.reason.as_deref().unwrap_or(""));
    put_count(&mut bytes, outline.arguments.len());
    for argument in &outline.arguments {
        put_text(&mut bytes, &argument.name);
        bytes.extend([argument.holds_task, argument.digest.is_some()].map(u8::from));
        bytes.extend(argument.digest.iter().flat_map(|it| it.to_le_bytes()));
    }
    put_count(&mut bytes, outline.files.len());
    for (path, content) in &outline.files {
        put_text(&mut bytes, path);
        bytes.extend(content.to_le_bytes());
    }
    put_count(&mut bytes, outline.stages.len());
    for stage in &outline.stages {
        put_text(&mut bytes, &stage.name);
        bytes.extend([stage.code, stage.calls].map(u64::to_le_bytes).concat());
        put_count(&mut bytes, stage.inputs.len());
        stage
            .inputs
            .iter()
            .for_each(|&at| put_count(&mut bytes, at));
    }
    bytes
}

/// A later release may add to the end.
pub(crate) fn decode(bytes: &[u8]) -> Option<Outline> {
    let mut input = Input(bytes);
    Some(Outline {
        reason: Some(input.string()?).filter(|reason| !reason.is_empty()),
        arguments: input.list(MAX_ITEMS, |input| {
            Some(ArgumentOutline {
                name: input.string()?,
                holds_task: input.flag()?,
                digest: input.optional()?.map(u32::from_le_bytes),
            })
        })?,
        files: input.list(MAX_ITEMS, |input| Some((input.string()?, input.number()?)))?,
        stages: input.list(MAX_ITEMS, |input| {
            Some(StageOutline {
                name: input.string()?,
                code: input.number()?,
                calls: input.number()?,
                inputs: input.list(MAX_ITEMS, Input::count)?,
            })
        })?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_comes_back_as_it_was_unless_it_is_cut_short() {
        let argument = |digest| ArgumentOutline {
            name: "rate".into(),
            digest,
            holds_task: true,
        };
        let outline = Outline {
            arguments: vec![argument(Some(1)), argument(None)],
            files: vec![("a.csv".into(), 2)],
            stages: vec![StageOutline {
                name: "parse".into(),
                code: 3,
                calls: 4,
                inputs: vec![0, 9],
            }],
            reason: Some("it expired".into()),
        };
        let bytes = encode(&outline);
        assert!((0..bytes.len()).all(|len| decode(&bytes[..len]).is_none()));
        assert_eq!(decode(&bytes), Some(outline));
    }
}
