//! A made-up table of accounts, the same on every run.

use std::io::Write;

const NAMES: [&str; 12] = [
    "Alice", "Bob", "Chen", "Dara", "Emeka", "Farah", "Goran", "Hana", "Ines", "Jun", "Kofi",
    "Lena",
];
const CITIES: [&str; 6] = ["Accra", "Bergen", "Cusco", "Daegu", "Essen", "Fes"];

pub fn write(output: impl Write, rows: u32) -> csv::Result<()> {
    let mut random = fastrand::Rng::with_seed(2015);
    let mut writer = csv::Writer::from_writer(output);
    writer.write_record(["id", "name", "city", "amount", "balance", "age"])?;
    for id in 1..=rows {
        let (name, city) = (random.u32(..12), random.u32(..6));
        let amount = random.i32(-50_000..50_000) + 2_000 * name.cast_signed();
        let balance = random.u32(..1_000_000) * (city + 1);
        writer.serialize((
            id,
            NAMES[name as usize],
            CITIES[city as usize],
            f64::from(amount) / 100.0,
            f64::from(balance) / 100.0,
            random.u8(18..90),
        ))?;
    }
    Ok(writer.flush()?)
}
