//! What PostgreSQL adds to a call, how throughput goes with hosts, and what each call costs the database.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio_postgres::types::Type;
use toolpen::Host;

use crate::postgres::Postgres;
use crate::setup::Bench;
use crate::{act, read, report};

const IN_FLIGHT: usize = 8;
const SPELL: Duration = Duration::from_secs(5);

pub async fn run() {
    let bench = Bench::with_packs(&["small", "edited"]);
    let postgres = Postgres::new();
    let open = |name: &str| Host::options().state(bench.path(name));
    let alone = open("alone").open(bench.path("")).await.unwrap();
    let mut hosts = Vec::new();
    for name in ["a", "b", "c"] {
        hosts.push(open(name).ledger(postgres.url()).open(bench.path("")).await.unwrap());
    }

    let (client, connection) = tokio_postgres::connect(&postgres.url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("CREATE TABLE plain (number bigserial PRIMARY KEY, page text)").await.unwrap();
    let page = fs::read_to_string(bench.path("small/page.txt")).unwrap();

    let ([mut reads, mut edits], mut inserts) = ([(); 2].map(|()| [const { Vec::new() }; 2]), Vec::new());
    for round in 0..20 {
        for _ in 0..100 {
            let started = Instant::now();
            client.query_typed("INSERT INTO plain (page) VALUES ($1)", &[(&page, Type::TEXT)]).await.unwrap();
            inserts.push(started.elapsed());
        }
        for (side, host) in [&hosts[0], &alone].into_iter().enumerate() {
            for call in 0..100 {
                reads[side].push(read(host, "small_read").await);
                if call < 10 {
                    edits[side].push(
                        act(host, json!(["write", "/workspace/fleet.txt", format!("{round} {side} {call:4096}")]))
                            .await,
                    );
                }
            }
        }
    }
    report("a promoted tool reads 4 KB, on PostgreSQL", &reads[0], "one committed INSERT of them", &inserts);
    report("  the same", &reads[0], "on SQLite", &reads[1]);
    report("a call lands one edit, on PostgreSQL", &edits[0], "on SQLite", &edits[1]);

    let rate = |calls: u32| f64::from(calls) / SPELL.as_secs_f64();
    let floor = rate(load(&[alone], IN_FLIGHT).await);
    println!("one host on SQLite, {IN_FLIGHT} in flight: {floor:.0} calls a second");
    for count in 1..=3 {
        let calls = rate(load(&hosts[..count], IN_FLIGHT).await);
        println!("{count} on PostgreSQL, {IN_FLIGHT} in flight each: {calls:.0} calls a second, {:.2}x", calls / floor);
    }

    // One call at a time shares no commit, as on a fleet whose hosts are each mostly idle.
    let (before, calls) = (usage(&postgres), load(&hosts[..1], 1).await);
    let [work, rows, log] = spent(&postgres, before).map(|spent| spent / u64::from(calls));
    println!(
        "a call costs the database {} µs of CPU, {rows} bytes of tables and indexes, and {log} of its log",
        work / 1000
    );
    let before = usage(&postgres);
    tokio::time::sleep(SPELL).await;
    println!("an idle host costs it {} µs of CPU a second", spent(&postgres, before)[0] / 1000 / 3 / SPELL.as_secs());
}

/// How many calls the hosts answer in one spell.
async fn load(hosts: &[Host], in_flight: usize) -> u32 {
    let started = Instant::now();
    let caller = |host: Host| async move {
        let mut calls = 0;
        while started.elapsed() < SPELL {
            read(&host, "small_read").await;
            calls += 1;
        }
        calls
    };
    let callers = hosts.iter().cycle().take(hosts.len() * in_flight).map(|host| caller(host.clone()));
    callers.collect::<tokio::task::JoinSet<_>>().join_all().await.into_iter().sum()
}

/// The nanoseconds that the hosts' connections have run, the database's size, and its log's.
fn usage(postgres: &Postgres) -> [u64; 3] {
    let backends = postgres.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'toolpen'");
    let ran =
        |pid: &str| fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok();
    let number = |sql: &str| postgres.sql(sql).parse().unwrap();
    [
        backends.lines().filter_map(ran).sum(),
        number("SELECT pg_database_size('postgres')"),
        number("SELECT pg_current_wal_lsn() - '0/0'"),
    ]
}

fn spent(postgres: &Postgres, before: [u64; 3]) -> [u64; 3] {
    let after = usage(postgres);
    [0, 1, 2].map(|index| after[index].saturating_sub(before[index]))
}
