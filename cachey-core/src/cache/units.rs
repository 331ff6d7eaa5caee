//! Numbers of bytes, as people write them.

const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];

/// Reads `512MB`, `1.5 GiB`, `2g` or `1_000_000`.
pub(super) fn parse(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase().replace(['_', ' '], "");
    let text = text.strip_suffix('B').unwrap_or(&text);
    let (text, base) = text.strip_suffix('I').map_or((text, 1000), |it| (it, 1024));
    let power = PREFIXES.iter().position(|&prefix| text.ends_with(prefix));
    let (number, unit) = match power {
        Some(power) => (&text[..text.len() - 1], u128::pow(base, power as u32 + 1)),
        None if base == 1000 => (text, 1),
        None => return None,
    };
    let (number, exponent) = number.split_once('E').unwrap_or((number, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let scale = |zeros| 10_u128.checked_pow(zeros);
    let scaled = digits
        .checked_mul(unit)?
        .checked_mul(scale(exponent.parse().ok()?)?)?;
    (scaled / scale(fraction.len().try_into().ok()?)?)
        .try_into()
        .ok()
}

/// As `1.5 GiB`.
pub(super) fn format(bytes: u64) -> String {
    match bytes.checked_ilog(1024) {
        None | Some(0) => format!("{bytes} B"),
        Some(power) => {
            let unit = 1024_u128.pow(power);
            let tenths = ((u128::from(bytes) * 10 + unit / 2) / unit) as u64;
            format!(
                "{}.{} {}iB",
                tenths / 10,
                tenths % 10,
                PREFIXES[power as usize - 1]
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_either_base() {
        let sizes = [
            ("0", 0),
            ("1_000 B", 1000),
            ("1kb", 1000),
            ("512MB", 512_000_000),
            ("1.5 GiB", 3 << 29),
            ("256Mi", 256 << 20),
            ("2g", 2_000_000_000),
            ("1.5e3", 1500),
            ("18446744073709551615", u64::MAX),
        ];
        for (text, bytes) in sizes {
            assert_eq!(parse(text), Some(bytes), "{text}");
        }
        for text in [
            "", "B", ".", "-1", "1i", "1.2.3", "lots", "1 XB", "16 EiB", "1e99", "1é",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_are_written_in_powers_of_two() {
        let written = [0, 1023, 1024, 3 << 29, u64::MAX].map(format);
        assert_eq!(written, ["0 B", "1023 B", "1.0 KiB", "1.5 GiB", "16.0 EiB"]);
    }
}
