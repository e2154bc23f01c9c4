//! The `udp` and `renet` examples, run as a user runs them.

#[path = "../common/example.rs"]
mod run;

#[test]
fn every_client_gets_everything_despite_loss() {
    let output = run::command("udp").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("every client has the level"), "{text}");
}

#[test]
fn replicas_and_chat_are_right_over_renet_despite_loss() {
    let output = run::command("renet").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("every client has the ships in its sight"), "{text}");
}
