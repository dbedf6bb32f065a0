//! Units of measurement and currencies, and the conversions between them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    Length,
    Area,
    Speed,
    Mass,
    Volume,
    Temperature,
    DataSize,
    Power,
    Energy,
    Frequency,
    /// Durations, and the calendar fields with the same names: March is month 3.
    Duration,
    Weekday,
    Ratio,
    Currency,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    /// The identifier in the locale tables.
    pub id: &'static str,
    pub dimension: Dimension,
    /// The size in the dimension's base unit, or 0 if no conversion is accepted.
    size: f64,
}

pub const HOUR: Unit = Unit { id: "hour", dimension: Dimension::Duration, size: 3600.0 };
pub const MINUTE: Unit = Unit { id: "minute", size: 60.0, ..HOUR };
pub const SECOND: Unit = Unit { id: "second", size: 1.0, ..HOUR };
pub const DAY: Unit = Unit { id: "day", size: 24.0 * HOUR.size, ..HOUR };
pub const MONTH: Unit = Unit { id: "month", size: 30.4375 * DAY.size, ..HOUR };
const YEAR_SECONDS: f64 = 12.0 * MONTH.size;
/// The relative error that rounding may add to a conversion between systems: 10 m are "30 feet".
const CONVERSION_TOLERANCE: f64 = 0.1;

#[rustfmt::skip]
const SIZES: [(Dimension, &[(&str, f64)]); 14] = [
    (Dimension::Length, &[("kilometer", 1e3), ("meter", 1.0), ("centimeter", 1e-2),
        ("millimeter", 1e-3), ("mile", 1609.344), ("yard", 0.9144), ("foot", 0.3048), ("inch", 0.0254)]),
    (Dimension::Area, &[("square-kilometer", 1e6), ("square-meter", 1.0), ("square-mile", 2.59e6),
        ("square-foot", 0.0929), ("hectare", 1e4), ("acre", 4046.86)]),
    (Dimension::Speed, &[("kilometer-per-hour", 1.0), ("mile-per-hour", 1.609344)]),
    (Dimension::Mass, &[("tonne", 1e3), ("kilogram", 1.0), ("jin", 0.5), ("gram", 1e-3),
        ("milligram", 1e-6), ("microgram", 1e-9), ("pound", 0.4536), ("ounce", 0.02835),
        ("stone", 6.35)]),
    // The pint is the mean of the US and imperial ones, so that both are within the tolerance.
    (Dimension::Volume, &[("liter", 1.0), ("deciliter", 0.1), ("centiliter", 1e-2),
        ("milliliter", 1e-3), ("gallon", 3.785), ("pint", 0.52), ("cup", 0.24),
        ("tablespoon", 0.015), ("teaspoon", 0.005)]),
    (Dimension::Temperature, &[("celsius", 1.0), ("fahrenheit", 5.0 / 9.0)]),
    (Dimension::DataSize, &[("kilobyte", 1e3), ("megabyte", 1e6), ("gigabyte", 1e9), ("terabyte", 1e12)]),
    (Dimension::Power, &[("watt", 1.0), ("kilowatt", 1e3), ("megawatt", 1e6)]),
    (Dimension::Energy, &[("kilowatt-hour", 1.0)]),
    (Dimension::Frequency, &[("hertz", 1.0), ("kilohertz", 1e3), ("megahertz", 1e6), ("gigahertz", 1e9)]),
    (Dimension::Duration, &[("century", 100.0 * YEAR_SECONDS), ("decade", 10.0 * YEAR_SECONDS),
        ("year", YEAR_SECONDS), (MONTH.id, MONTH.size), ("week", 7.0 * DAY.size), (DAY.id, DAY.size),
        (HOUR.id, HOUR.size), (MINUTE.id, MINUTE.size), (SECOND.id, SECOND.size)]),
    (Dimension::Weekday, &[("weekday", 0.0)]),
    (Dimension::Ratio, &[("percent", 0.01), ("tenth", 0.1)]),
    (Dimension::Currency, &[("dollar", 0.0), ("euro", 0.0), ("sterling", 0.0), ("rupee", 0.0),
        ("ruble", 0.0), ("won", 0.0), ("franc", 0.0), ("peso", 0.0), ("krone", 0.0), ("yen", 0.0),
        ("yuan", 0.0), ("shekel", 0.0), ("lira", 0.0), ("zloty", 0.0), ("hryvnia", 0.0),
        ("baht", 0.0), ("dong", 0.0), ("real", 0.0), ("naira", 0.0)]),
];

impl Unit {
    pub fn from_id(id: &str) -> Option<Self> {
        SIZES.iter().find_map(|&(dimension, sizes)| {
            let &(id, size) = sizes.iter().find(|(other_id, _)| *other_id == id)?;
            Some(Self { id, dimension, size })
        })
    }

    /// Whether the units are equal, apart from "square" and "per hour". Languages often write
    /// those away from the number, where the parser does not find them.
    pub fn is_compatible(self, other: Self) -> bool {
        let get_base_id =
            |unit: Self| unit.id.trim_start_matches("square-").trim_end_matches("-per-hour");
        get_base_id(self) == get_base_id(other)
    }

    /// Converts `amount` of this unit to the unit `target`.
    pub fn convert_amount(self, amount: f64, target: Self) -> Option<f64> {
        let get_zero = |unit: Self| if unit.id == "fahrenheit" { 32.0 } else { 0.0 };
        (self.dimension == target.dimension && self.size > 0.0)
            .then(|| (amount - get_zero(self)) * self.size / target.size + get_zero(target))
    }
}

/// Whether two amounts are equal, apart from floating-point error.
pub fn is_same_amount(left: f64, right: f64) -> bool {
    (left - right).abs() <= 4.0 * f64::EPSILON * left.abs()
}

/// Whether two amounts with their units state the same quantity. A missing unit matches any unit.
pub fn is_same_quantity(left: (f64, Option<Unit>), right: (f64, Option<Unit>)) -> bool {
    match (left, right) {
        ((amount, Some(unit)), (other_amount, Some(other))) if !unit.is_compatible(other) => {
            let is_metric = (unit.size / other.size).log10().rem_euclid(1.0) < 1e-9
                || (other.size / unit.size).log10().rem_euclid(1.0) < 1e-9;
            let tolerance = if is_metric { 1e-9 } else { CONVERSION_TOLERANCE };
            let is_conversion = |amount, unit: Unit, expected: f64, target| {
                let converted = unit.convert_amount(amount, target);
                converted
                    .is_some_and(|actual| (actual - expected).abs() <= tolerance * actual.abs())
            };
            // An unchanged number shows a wrong unit: 100 m are not "100 yards".
            amount != other_amount
                && (is_conversion(amount, unit, other_amount, other)
                    || is_conversion(other_amount, other, amount, unit))
        }
        // "50%" may be translated as "half".
        ((ratio, Some(unit)), (fraction, None)) | ((fraction, None), (ratio, Some(unit)))
            if unit.dimension == Dimension::Ratio && fraction < 1.0 =>
        {
            is_same_amount(ratio * unit.size, fraction) || is_same_amount(ratio, fraction)
        }
        _ => is_same_amount(left.0, right.0),
    }
}
