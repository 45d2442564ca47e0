//! The first lines that a new user types.

use std::path::Path;

use quartzite::TriggerStatus;

use crate::support::{BINARY, Folder, text};

const PAGES: &[&str] = &["README.md", "docs/cli.md"];

fn quickstart(page: &str) -> String {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let (_, rest) = page.split_once("<!-- quickstart -->\n```sh\n").unwrap();
    rest.split_once("```\n<!-- /quickstart -->").unwrap().0.to_owned()
}

#[test]
fn the_quickstart_adds_runs_and_pauses_a_job_and_shows_its_history() {
    for page in PAGES {
        let folder = Folder::new();
        let binaries = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{binaries}:{}", std::env::var("PATH").unwrap());
        // The trap stops the scheduler if a line fails.
        let script = format!("trap '[ $? = 0 ] || kill $!' EXIT\n{}", quickstart(page));
        let output =
            folder.program("sh").args(["-ec", &script]).env("PATH", path).output().unwrap();
        let printed = text(&output.stdout);
        assert!(output.status.success(), "{page}: {output:?}");
        let (_, history) = printed.split_once("OUTCOME").unwrap();
        assert!(history.contains("SUCCEEDED") && history.contains("Hello, world"), "{printed}");
        assert_eq!(folder.store().trigger_status("hello").unwrap(), TriggerStatus::Paused);
        assert!(folder.store().instances().unwrap().is_empty());
    }
}
