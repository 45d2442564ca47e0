//! Three triggers on a SQLite file. Pause one from the `sqlite3` shell, kill the program and run it
//! again: that one is still paused, and the others go on.

use quartzite::{Job, JobStore, Scheduler, Trigger, TriggerQuery};

fn main() -> quartzite::Result<()> {
    let scheduler = Scheduler::builder(JobStore::open("quickstart.db")?)
        .handler("say", |run| {
            println!("{}  {}", run.scheduled_time().format("%T"), run.data::<String>()?);
            Ok(())
        })
        .build()?;
    for (name, schedule) in
        [("tick", "*/2 * * * * ?"), ("tock", "1/2 * * * * ?"), ("chime", "* * * * *")]
    {
        scheduler.declare(Job::new("say"), Trigger::new(name, schedule)?.data(&name)?)?;
    }

    for info in scheduler.triggers(&TriggerQuery::new())? {
        println!("{:6} {:8} {}", info.trigger.key, info.state, info.trigger.schedule);
    }
    println!("\nTo pause tick, paste this into another terminal. 'WAITING' resumes it.\n");
    println!(
        "sqlite3 -cmd '.timeout 5000' '{}' \"UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = 'tick'\"\n",
        scheduler.location().replace('\'', r"'\''")
    );
    scheduler.run_until_signal()
}
