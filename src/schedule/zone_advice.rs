//! What to say about a zone name that is unknown, or that does not mean what it seems to.

use jiff::tz::TimeZoneDatabase;

use super::error::{Quoted, ScheduleError, refusal};
use super::text::number;

/// Abbreviations, and the zones that people mean by them.
const ABBREVIATIONS: [(&[&str], &str); 22] = [
    (&["EST", "EDT", "ET"], "America/New_York, or America/Panama for UTC-5 all year"),
    (&["MST", "MDT", "MT"], "America/Denver, or America/Phoenix for UTC-7 all year"),
    (&["HST", "HDT"], "Pacific/Honolulu"),
    (&["CST"], "America/Chicago, or Asia/Shanghai for China"),
    (&["CDT", "CT"], "America/Chicago"),
    (&["PST", "PDT", "PT"], "America/Los_Angeles"),
    (&["AKST", "AKDT"], "America/Anchorage"),
    (&["AST", "ADT"], "America/Halifax, or Asia/Riyadh for Arabia"),
    (&["BRT"], "America/Sao_Paulo"),
    (&["BST"], "Europe/London"),
    (&["WEST"], "Europe/Lisbon"),
    (&["CEST", "MEZ", "MESZ"], "Europe/Berlin"),
    (&["EEST"], "Europe/Athens"),
    (&["MSK"], "Europe/Moscow"),
    (&["SAST"], "Africa/Johannesburg"),
    (&["IST"], "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem"),
    (&["SGT"], "Asia/Singapore"),
    (&["HKT"], "Asia/Hong_Kong"),
    (&["JST"], "Asia/Tokyo"),
    (&["KST"], "Asia/Seoul"),
    (&["AEST", "AEDT"], "Australia/Sydney, or Australia/Brisbane for UTC+10 all year"),
    (&["NZST", "NZDT"], "Pacific/Auckland"),
];

/// Offsets from UTC, each with a zone that keeps it all year.
const STEADY_ZONES: [(&str, &str); 30] = [
    ("-11", "Pacific/Pago_Pago"),
    ("-10", "Pacific/Honolulu"),
    ("-9", "Pacific/Gambier"),
    ("-8", "Pacific/Pitcairn"),
    ("-7", "America/Phoenix"),
    ("-6", "America/Costa_Rica"),
    ("-5", "America/Panama"),
    ("-4", "America/Puerto_Rico"),
    ("-3", "America/Sao_Paulo"),
    ("-2", "America/Noronha"),
    ("-1", "Atlantic/Cape_Verde"),
    ("-0", "UTC"),
    ("+0", "UTC"),
    ("+1", "Africa/Lagos"),
    ("+2", "Africa/Johannesburg"),
    ("+3", "Africa/Nairobi"),
    ("+4", "Asia/Dubai"),
    ("+5", "Asia/Karachi"),
    ("+5:30", "Asia/Kolkata"),
    ("+5:45", "Asia/Kathmandu"),
    ("+6", "Asia/Dhaka"),
    ("+7", "Asia/Bangkok"),
    ("+8", "Asia/Shanghai"),
    ("+9", "Asia/Tokyo"),
    ("+9:30", "Australia/Darwin"),
    ("+10", "Australia/Brisbane"),
    ("+11", "Pacific/Noumea"),
    ("+12", "Pacific/Tarawa"),
    ("+13", "Pacific/Tongatapu"),
    ("+14", "Pacific/Kiritimati"),
];

/// Offsets that many people have for only part of the year, with their zones.
const SEASONAL_ZONES: [(&str, &str); 8] = [
    ("-8", "America/Los_Angeles"),
    ("-7", "America/Denver or America/Los_Angeles"),
    ("-6", "America/Chicago or America/Denver"),
    ("-5", "America/New_York or America/Chicago"),
    ("-4", "America/New_York"),
    ("+1", "Europe/Berlin or Europe/London"),
    ("+2", "Europe/Berlin or Europe/Athens"),
    ("+10", "Australia/Sydney"),
];

/// Refuses the names that IANA has but that mislead: `EST`, `MST` and `HST` have no daylight
/// saving, and `Etc/GMT+5` is five hours *behind* UTC.
pub(super) fn misleading(name: &str) -> Option<ScheduleError> {
    let (quoted, name) = (Quoted(name), name.to_ascii_uppercase());
    if let Some(zones) = meant_by(&name) {
        return Some(refusal!(
            "time zone {quoted} is an abbreviation, which does not say when the clocks change; \
             use {zones}"
        ));
    }
    let written = offset(name.strip_prefix("ETC/GMT")?).filter(|offset| &offset[1..] != "0")?;
    let real = format!("{}{}", if written.starts_with('+') { '-' } else { '+' }, &written[1..]);
    Some(refusal!(
        "time zone {quoted} means UTC{real}, with the sign reversed and no daylight saving; \
         for UTC{real} use {}; for UTC{written} use {}",
        zones_at(&real),
        zones_at(&written)
    ))
}

/// The error for a name that IANA lacks.
pub(super) fn unknown(name: &str) -> ScheduleError {
    let (quoted, upper) = (Quoted(name), name.to_ascii_uppercase());
    let signed = upper.strip_prefix("UTC").or(upper.strip_prefix("GMT")).unwrap_or(&upper);
    if let Some(offset) = offset(signed) {
        return refusal!(
            "time zone {quoted} is an offset, which does not say when the clocks change; use {}",
            zones_at(&offset)
        );
    }
    let city = |name: &str| name.rsplit('/').next().unwrap_or(name).replace(' ', "_");
    let wanted = city(name);
    let database = TimeZoneDatabase::bundled();
    let same_city = database.available().find(|zone| {
        city(zone.as_str()).eq_ignore_ascii_case(&wanted) && misleading(zone.as_str()).is_none()
    });
    let example = same_city.as_ref().map_or("America/New_York or UTC", |zone| zone.as_str());
    refusal!("time zone {quoted} is unknown; use an IANA name such as {example}")
}

fn meant_by(abbreviation: &str) -> Option<&'static str> {
    ABBREVIATIONS.iter().find(|(names, _)| names.contains(&abbreviation)).map(|(_, zones)| *zones)
}

/// Reads `+2`, `+02:00` or `+0530`, and writes it as the tables here do.
fn offset(text: &str) -> Option<String> {
    let (sign, digits) = text.trim().split_at_checked(1).filter(|(sign, _)| "+-".contains(sign))?;
    let digits = digits.trim();
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    Some(match (number(hours)?, number(minutes)?) {
        (hours, 0) => format!("{sign}{hours}"),
        (hours, minutes) => format!("{sign}{hours}:{minutes:02}"),
    })
}

fn zones_at(offset: &str) -> String {
    let find = |table: &[(&str, &'static str)]| {
        table.iter().find(|(at, _)| *at == offset).map(|(_, zones)| *zones)
    };
    match (find(&SEASONAL_ZONES), find(&STEADY_ZONES)) {
        (Some(seasonal), Some(steady)) => format!("{seasonal}, or {steady} for that all year"),
        (_, Some(steady)) => format!("your own city's zone, or {steady} for that all year"),
        (_, None) => "your own city's zone, such as America/New_York".into(),
    }
}
