//! Listings, pipes and what reaches a terminal.

use std::collections::BTreeSet;

use quartzite::{IfExists, Job, Outcome, Trigger};
use rustix::process::Signal;

use crate::support::{Folder, text};

fn with_many(count: usize) -> Folder {
    let (folder, job) = (Folder::new(), Job::new("noop"));
    let trigger =
        |n| Trigger::new((format!("g{}", n % 3), format!("t{n}")), "once").unwrap().job("noop");
    let store = folder.store();
    store.store_job(job, IfExists::Fail).unwrap();
    store.store_triggers((0..count).map(trigger), IfExists::Fail).unwrap();
    folder
}

#[test]
fn following_the_hint_lists_every_trigger_once() {
    let folder = with_many(2500);
    let (mut seen, mut rest) = (Vec::new(), Some(String::new()));
    while let Some(after) = rest {
        let output = folder.output(&format!("list --limit 1100 {after}"));
        let page = text(&output.stdout);
        seen.extend(page.lines().skip(1).map(|line| line.split(' ').next().unwrap().to_owned()));
        rest = text(&output.stderr).split_once(", or ").map(|(_, after)| after.to_owned());
    }
    assert_eq!((seen.len(), BTreeSet::from_iter(&seen).len()), (2500, 2500));
    let count = |line| folder.json(line).as_array().unwrap().len();
    assert_eq!(
        [count("list"), count("list --all"), count("list --all --group g1")],
        [100, 2500, 833]
    );
    assert_eq!([count("list --search T249"), count("list --state paused")], [11, 0]);
}

#[test]
fn history_filters_and_outlives_its_trigger() {
    let folder = Folder::new();
    folder.add_script("good", "echo fine");
    folder.add_script("bad", "echo first; echo last; exit 1");
    let _daemon = folder.daemon("");
    folder.run_of("good", Outcome::Succeeded);
    let failed = folder.run_of("bad", Outcome::Failed).run_id;
    folder.ok("remove bad");
    for filter in
        ["bad", "--job bad", "--outcome Failed", "bad --since 1h", &format!("--firing {failed}")]
    {
        let runs = folder.json(&format!("history {filter}"));
        assert_eq!(
            (runs.as_array().unwrap().len(), &runs[0]["run_id"]),
            (1, &failed.0.into()),
            "{filter}"
        );
    }
    assert_eq!(folder.ok("history --until -1h --json"), "[]\n");
    assert!(folder.ok("history bad").contains("exit status 1: last"));
    assert!(folder.ok(&format!("show --run {failed}")).contains("    first\n    last\n"));
}

#[test]
fn control_characters_in_names_and_output_stay_text() {
    let folder = Folder::new();
    let name = "a\u{1b}]0;x\u{7}\u{9b}\u{202e}\nb";
    folder.add_script(&format!("'{name}'"), r"printf '\033[2Jx\ry\302\233\377'; exit 1");
    let mut daemon = folder.daemon("");
    folder.run_of(name, Outcome::Failed);
    daemon.end(Signal::TERM);
    let mut printed = vec![folder.read("log")];
    for line in [
        "list",
        "list --jobs",
        "history",
        "history -o",
        "history --json",
        "show 'N'",
        "pause 'N'",
        "pause 'NN'",
        "'N'",
    ] {
        // With colour forced, nothing strips escapes on the way out.
        let output =
            folder.command(&line.replace('N', name)).env("CLICOLOR_FORCE", "1").output().unwrap();
        printed.push(text(&output.stdout) + &text(&output.stderr));
    }
    for text in printed {
        assert!(!text.contains(['\u{7}', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
        assert!(
            !text.contains("\u{1b}]") && !text.contains("\u{1b}[2J") && !text.contains("\nb"),
            "{text:?}"
        );
    }
    assert!(folder.ok("history").contains(r"\u{1b}[2Jx\ry"));
    assert!(!folder.ok("list").contains('\u{1b}'), "a pipe gets no colour");
    assert_eq!(folder.json("list")[0]["key"]["name"], name);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_but_does_not_hide_bad_health() {
    let folder = with_many(500);
    let into_closed_pipe = |line| {
        let (_, writer) = std::io::pipe().unwrap();
        folder.command(line).stdout(writer).output().unwrap()
    };
    for line in [
        "list --all",
        "list --all --json",
        "next 'every 1s' --count 99999999999 --json",
        "completions bash",
    ] {
        let output = into_closed_pipe(line);
        assert_eq!(
            (output.status.code(), text(&output.stderr)),
            (Some(0), String::new()),
            "{line}"
        );
    }
    let output = into_closed_pipe("next '* * * * *' --count 99999999999");
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), "every minute\n".into()));
    assert_eq!(into_closed_pipe("status").status.code(), Some(3));
}

#[test]
fn help_never_shows_the_value_of_quartzite_db() {
    let folder = Folder::new();
    for line in ["--help", "-h", "", "list --help", "list --typo", "completions zsh"] {
        let mut command = folder.command(line);
        let output =
            command.env("QUARTZITE_DB", "postgres://me:hunter2@db.invalid/x").output().unwrap();
        let printed = text(&output.stdout) + &text(&output.stderr);
        assert!(!printed.is_empty() && !printed.contains("hunter2"), "{line}: {printed}");
    }
}

#[test]
fn show_hides_variables_whatever_else_is_wrong_with_the_data() {
    let folder = Folder::new();
    folder.ok("add a --schedule @daily --env KEY=hush -- true");
    for edit in
        ["handler = 'noop'", r#"job_data = '{"env": "KEY=hush"}'"#, "job_data = job_data || ','"]
    {
        folder.sql(&format!("UPDATE quartzite_jobs SET {edit}"));
        let shown = folder.ok("show a");
        assert!(shown.contains("Data") && !shown.contains("hush"), "{shown}");
    }
}
