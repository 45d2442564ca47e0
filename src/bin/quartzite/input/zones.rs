//! The zone that a command works in.

use quartzite::Zone;

/// The zone that was given, or else this machine's.
pub fn zone_or_local(given: Option<&Zone>) -> Result<Zone, String> {
    if let Some(zone) = given {
        return Ok(zone.clone());
    }
    // `iana_time_zone` reads the system's setting, which `TZ` overrides.
    let variable = std::env::var("TZ").ok();
    let name = match variable.as_deref().map(|name| name.trim_start_matches(':')) {
        Some("" | "UTC0") => "UTC".into(),
        // A machine with no zone set keeps UTC.
        None | Some("/etc/localtime") => iana_time_zone::get_timezone().unwrap_or("UTC".into()),
        Some(name) => name.rsplit("zoneinfo/").next().unwrap_or(name).into(),
    };
    Zone::from_stored(&name).map_err(|_| {
        format!("this machine's time zone, {name}, is not an IANA name; give one with --tz")
    })
}
