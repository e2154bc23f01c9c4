//! The `udp` example, run as a user runs it.

#[path = "../common/example.rs"]
mod run;

#[test]
fn every_client_gets_everything_despite_loss() {
    let output = run::command("udp").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("every client has the level"), "{text}");
}
