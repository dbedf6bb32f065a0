//! A value in a text, with every reading that it may have.

use std::ops::Range;

use super::numerals::Numeral;
use super::units::{Dimension, Unit, is_same_amount, is_same_quantity};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueKind {
    #[default]
    Quantity,
    Time,
    /// One word for a number and its unit: a month, a weekday, or "fortnight".
    Name,
    Code,
}

/// How sure it is that a text states a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// A further reading of other values, which has a counterpart only in written ones.
    Derived,
    /// An article, an ordinal or a homograph. It can be the counterpart of a value, but needs none
    /// itself and is never replaced.
    #[default]
    Possible,
    /// Words, which a translation may paraphrase or inflect beyond recognition.
    Probable,
    /// Digits.
    Certain,
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub kind: ValueKind,
    pub certainty: Certainty,
    /// The bytes of the value with its unit, clock word and period of the day.
    pub range: Range<usize>,
    /// The bytes of the number with its sign and scale words.
    pub amount_range: Range<usize>,
    /// The possible amounts, the most probable first.
    pub amounts: Vec<f64>,
    /// The multiplier of the scale word that ends the number.
    pub scale: Option<f64>,
    /// The possible units, the most probable first.
    pub units: Vec<Unit>,
    /// The bytes of the unit, unless it is inferred or doubtful.
    pub unit_range: Option<Range<usize>>,
    /// Whether it may have no unit although `units` is not empty.
    pub has_doubtful_unit: bool,
    /// Whether a sign before the number contradicts the currency after it: "$5 euros".
    pub has_conflicting_sign: bool,
    /// Whether a part of the amount follows the unit, outside `amount_range`.
    pub has_trailing_part: bool,
    /// The possible times of day, in minutes since midnight.
    pub times: Vec<u32>,
    /// The digits, if the number consists of nothing else.
    pub numeral: Option<Numeral>,
    /// The separate numbers that a translation may write instead: "21:19" may be a score.
    pub parts: Vec<f64>,
}

impl Value {
    /// Returns a reading with `amounts` of the values in `range`.
    pub fn create_derived(range: Range<usize>, amounts: Vec<f64>) -> Self {
        Self {
            certainty: Certainty::Derived,
            amount_range: range.clone(),
            range,
            amounts,
            ..Self::default()
        }
    }

    pub fn create_possible(range: Range<usize>, amounts: Vec<f64>) -> Self {
        Self { certainty: Certainty::Possible, ..Self::create_derived(range, amounts) }
    }

    /// Adds a part that follows the unit: "an hour and a half".
    pub fn add_amount(&mut self, addend: f64) {
        self.amounts.iter_mut().for_each(|amount| *amount += addend);
        (self.numeral, self.has_trailing_part) = (None, true);
    }

    pub fn is_within(&self, range: &Range<usize>) -> bool {
        range.start <= self.range.start && self.range.end <= range.end
    }

    pub fn has_amount(&self, amount: f64) -> bool {
        self.amounts.iter().any(|&other| is_same_amount(amount, other))
    }

    /// Returns the most probable amount, if it is a non-negative integer.
    pub fn get_integer(&self) -> Option<f64> {
        self.amounts.first().copied().filter(|amount| amount.fract() == 0.0 && *amount >= 0.0)
    }

    /// Whether the value needs a counterpart.
    pub fn is_stated(&self) -> bool {
        self.certainty >= Certainty::Probable
    }

    pub fn is_year(&self) -> bool {
        self.numeral.as_ref().is_some_and(|numeral| matches!(numeral.groups[..], [1000.0..2100.0]))
            && self.units.iter().all(|unit| unit.dimension == Dimension::Duration)
    }

    pub fn is_money(&self) -> bool {
        self.units.first().is_some_and(|unit| unit.dimension == Dimension::Currency)
    }

    pub fn may_lack_unit(&self) -> bool {
        self.units.is_empty() || self.has_doubtful_unit
    }

    pub fn shares_unit(&self, other: &Self) -> bool {
        self.units.iter().any(|unit| other.units.iter().any(|other| unit.is_compatible(*other)))
    }

    pub fn shares_digits(&self, other: &Self) -> bool {
        matches!((&self.numeral, &other.numeral), (Some(left), Some(right)) if left.digits == right.digits)
    }

    /// Lists the readings to compare with `other`. A doubtful unit of length, mass or volume is
    /// confirmed by a unit of the same dimension there: "12 stone" are not "12 kg".
    fn list_quantities(&self, other: &Self) -> impl Iterator<Item = (f64, Option<Unit>)> {
        let is_confirmed = other.unit_range.is_some()
            && [Dimension::Length, Dimension::Mass, Dimension::Volume].iter().any(|dimension| {
                [self, other]
                    .iter()
                    .all(|value| value.units.iter().any(|unit| unit.dimension == *dimension))
            });
        let may_lack_unit = self.may_lack_unit() && !is_confirmed;
        self.amounts.iter().flat_map(move |&amount| {
            let units = self.units.iter().copied().map(Some);
            units.chain(may_lack_unit.then_some(None)).map(move |unit| (amount, unit))
        })
    }

    /// Whether the values have a reading in common. Plain numbers are compared as hours of the
    /// day only if `has_time`, that is, if either text states a time.
    pub fn is_equivalent(&self, other: &Self, has_time: bool) -> bool {
        let has_code = self.kind == ValueKind::Code || other.kind == ValueKind::Code;
        has_code && self.shares_digits(other)
            || has_time && self.times.iter().any(|time| other.times.contains(time))
            || self.list_quantities(other).any(|quantity| {
                other.list_quantities(self).any(|other| is_same_quantity(quantity, other))
            })
    }
}
