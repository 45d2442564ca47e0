//! `calendar`

use quartzite::{Calendar, JobStore};
use serde_json::json;

use crate::database::Database;
use crate::failure::{Result, refuse};
use crate::output::table::{Cell, Column, Fit, Table};
use crate::output::{BAD, Out};

const COLUMNS: &[Column] = &[("CALENDAR", Fit::Cut), ("EXCLUDES", Fit::Cut)];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quartzite calendar set closed SAT,SUN 'every year 12-24..01-02' 2027-03-26
  quartzite edit report --calendar closed")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the calendars (the default)
    #[command(alias = "ls")]
    List,
    /// Print a calendar's rules, one to a line
    Show {
        /// The calendar
        name: String,
    },
    /// Store a calendar in place of any of that name; its triggers follow at once
    Set {
        /// The calendar
        name: String,
        /// What to exclude, such as SAT,SUN or 2027-12-24 or 22:00-06:00 or 'days 1,L'
        #[arg(required = true, value_name = "RULE")]
        rules: Vec<String>,
    },
    /// Remove a calendar that no trigger uses
    #[command(aliases = ["rm", "delete"])]
    Remove {
        /// The calendar
        name: String,
    },
}

pub fn calendar(args: &Args, database: &Database, out: &mut Out) -> Result {
    let store = &match args.action {
        None | Some(Action::List | Action::Show { .. }) => database.read()?,
        Some(_) => database.open()?,
    };
    match &args.action {
        None | Some(Action::List) => list(store, out),
        Some(Action::Show { name }) => {
            let Some(calendar) = store.calendar(name)? else {
                refuse!("calendar {name} does not exist")
            };
            match out.is_json() {
                true => out.json(&json!({ "name": name.trim(), "excludes": calendar.rules() })),
                false => calendar.rules().iter().try_for_each(|rule| out.line(rule)),
            }
        }
        Some(Action::Set { name, rules }) => {
            let (name, calendar) = (name.trim(), Calendar::from_rules(rules));
            let calendar = calendar.map_err(|error| format!("calendar {name}: {error}"))?;
            store.store_calendar(name, calendar.clone())?;
            let json = json!({ "name": name, "excludes": calendar.rules() });
            out.report(format_args!("Calendar {name} excludes {calendar}."), &json)
        }
        Some(Action::Remove { name }) => {
            if !store.remove_calendar(name)? {
                refuse!("calendar {name} does not exist");
            }
            out.report(format_args!("Removed calendar {name}."), &json!({ "name": name.trim() }))
        }
    }
}

/// A calendar with a faulty row is listed with the reason.
fn list(store: &JobStore, out: &mut Out) -> Result {
    let (mut items, mut rows) = (Vec::new(), Vec::new());
    for name in store.calendar_names()? {
        match store.calendar(&name) {
            Ok(None) => {}
            Ok(Some(calendar)) => {
                items.push(json!({ "name": name, "excludes": calendar.rules() }));
                rows.push(vec![Cell::new(name), Cell::new(calendar)]);
            }
            Err(quartzite::Error::Invalid { reason, .. }) => {
                items.push(json!({ "name": name, "error": reason }));
                rows.push(vec![Cell::new(name), Cell::styled(format!("error: {reason}"), BAD)]);
            }
            Err(error) => return Err(error.into()),
        }
    }
    if out.is_json() {
        out.json(&items)
    } else if rows.is_empty() {
        out.note("No calendars to list.")
    } else {
        Table::new(COLUMNS).print(out, &rows)
    }
}
