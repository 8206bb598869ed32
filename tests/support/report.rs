//! The JSON report, as a script sees it.

use std::fmt;
use std::ops::Index;

use serde_json::Value;

pub struct Report(Value);

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
fn assert_among(value: &Value, allowed: &str) {
    assert!(allowed.split(' ').any(|word| value == word), "{value} is not one of: {allowed}");
}

impl Report {
    /// Checks the fields that scripts rely on, so that every test holds its report to them.
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        let report = Self(serde_json::from_str(json).unwrap_or_else(|e| panic!("{e}: {json}")));
        assert_eq!(report["schema"], 1);
        assert_among(&report["verdict"], "pass fail incomplete");
        assert!(report["command"].is_string() && report["backend"].is_string());
        assert!(report["results"].is_array());
        let hosts = report.column("hosts", "name");
        for rank in report.list("ranks") {
            assert!(rank["rank"].is_u64() && hosts.contains(&text(&rank["host"])), "{rank}");
            assert!(rank["status"].is_string() && rank["phase"].is_string(), "{rank}");
        }
        for link in report.list("links") {
            assert_among(&link["status"], "ok slow failed untested");
            for end in [&link["from"], &link["to"]] {
                assert!(end["rank"].is_u64() && hosts.contains(&text(&end["host"])), "{link}");
            }
            // A handshake tries pairs of accelerators without timing them.
            let is_of_handshake = ["init-check", "bench"].contains(&text(&report["command"]))
                || (report["command"] == "triage" && link["extra"] == true);
            let is_timed = !is_of_handshake || report["backend"] == "tcp";
            for figure in ["bytes_per_second", "latency_seconds"].iter().filter(|_| is_timed) {
                assert!(link["status"] != "ok" || link[figure].as_f64() > Some(0.0), "{link}");
            }
        }
        for finding in report.list("findings") {
            assert_among(&finding["severity"], "error warning note");
            assert_among(&finding["action"], "drain configure inspect");
            assert_among(&finding["blame"]["kind"], "host device link group file unknown");
            assert!(finding["blame"]["hosts"].is_array() && finding["evidence"].is_array());
            assert!(["code", "message", "fix"].iter().all(|key| !text(&finding[key]).is_empty()));
        }
        let has_error = report.column("findings", "severity").contains(&"error");
        assert_eq!(has_error, report["verdict"] == "fail", "{report}");
        report
    }

    #[track_caller]
    pub fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().unwrap_or_else(|| panic!("no list of {name} in {self}"))
    }

    /// One field of each item of a list, such as the `status` of all `hosts`.
    #[track_caller]
    pub fn column(&self, list: &str, field: &str) -> Vec<&str> {
        self.list(list).iter().map(|item| text(&item[field])).collect()
    }

    /// The error or warning that blames `host`: one cause is one finding.
    #[track_caller]
    pub fn finding_on(&self, host: &str) -> &Value {
        self.only(|finding| finding["blame"]["hosts"].as_array().unwrap().contains(&host.into()))
    }

    /// Each error and warning in short, such as `slow link node03 node04`, sorted.
    pub fn verdicts(&self) -> Vec<String> {
        let short = |finding: &Value| {
            let blame = &finding["blame"];
            let hosts = blame["hosts"].as_array().unwrap().iter().map(text);
            let warning = (finding["severity"] == "warning").then_some("(warning)");
            let words = [text(&finding["code"]), text(&blame["kind"])].into_iter().chain(hosts);
            words.chain(blame["direction"].as_str()).chain(warning).collect::<Vec<_>>().join(" ")
        };
        let findings = self.list("findings").iter().filter(|it| it["severity"] != "note");
        let mut verdicts: Vec<String> = findings.map(short).collect();
        verdicts.sort();
        verdicts
    }

    /// The only error or warning.
    #[track_caller]
    pub fn finding(&self) -> &Value {
        self.only(|_| true)
    }

    #[track_caller]
    fn only(&self, wanted: impl Fn(&Value) -> bool) -> &Value {
        let findings = self.list("findings").iter();
        let found: Vec<_> = findings.filter(|it| it["severity"] != "note" && wanted(it)).collect();
        assert_eq!(found.len(), 1, "{self}");
        found[0]
    }

    /// Asserts that `host` has one finding, with this code and with `phrase` in its message.
    #[track_caller]
    pub fn assert_blames(&self, host: &str, code: &str, phrase: &str) {
        let finding = self.finding_on(host);
        assert!(finding["code"] == code && text(&finding["message"]).contains(phrase), "{self}");
    }
}

impl Index<&str> for Report {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.0[key]
    }
}

/// What is needed to understand a failed assertion.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "verdict {}", self["verdict"])?;
        let items = |name| self[name].as_array().into_iter().flatten();
        items("findings").try_for_each(|finding| writeln!(f, "{finding}"))?;
        items("ranks").try_for_each(|it| {
            writeln!(
                f,
                "rank {} on {}: {} in {}",
                it["rank"], it["host"], it["status"], it["phase"]
            )
        })
    }
}
