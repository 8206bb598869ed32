//! Host lists as Slurm and pdsh write them: `user@node[01-04,07]-ib:8`.

mod host;

use std::net::Ipv6Addr;

use itertools::Itertools;

use crate::text::{excerpt, number_ranges};
pub use host::*;

/// Of a number in a range, with its padding.
const MAX_DIGITS: usize = 19;

/// Adds the hosts of `spec` to `list`. As in pdsh, a leading `-` leaves hosts out.
pub fn add_to(list: &mut HostList, spec: &str) -> Result<(), String> {
    for item in items(spec) {
        match item.strip_prefix('-') {
            Some(item) => list.exclude(&expand_item(item)?)?,
            None => expand_item(item)?.into_iter().try_for_each(|host| list.add(host))?,
        }
    }
    Ok(())
}

pub fn parse(spec: &str) -> Result<Vec<Host>, String> {
    let mut list = HostList::default();
    add_to(&mut list, spec)?;
    Ok(list.into_hosts())
}

/// Splits at commas and white space, except inside brackets.
pub fn items(spec: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let separates = move |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && (c == ',' || c.is_whitespace())
    };
    spec.split(separates).filter(|item| !item.is_empty())
}

/// The hosts of one `[user@]pattern[:ranks]`.
pub fn expand_item(item: &str) -> Result<Vec<Host>, String> {
    let (user, rest) = match item.rsplit_once('@') {
        Some((user, rest)) => (Some(check_user(user)?), rest),
        None => (None, item),
    };
    let (pattern, ranks) = match rest.rsplit_once(':') {
        Some((pattern, ranks)) if ipv6(rest).is_none() => {
            let hint = "an SSH port goes in ~/.ssh/config, the host file or the config";
            let ranks = parse_ranks(ranks).map_err(|cause| format!("{cause}; {hint}"))?;
            (pattern, Some(ranks))
        }
        _ => (rest, None),
    };
    let names = match ipv6(pattern) {
        Some(address) => vec![address.to_owned()],
        None => expand(pattern).map_err(|cause| format!("'{}' {cause}", excerpt(pattern, 60)))?,
    };
    names.iter().map(|name| Ok(Host { user: user.clone(), ranks, ..Host::named(name)? })).collect()
}

/// The address in `2001:db8::8`, `[2001:db8::8]` or `fe80::1%eth0`.
fn ipv6(text: &str) -> Option<&str> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let (address, zone) = bare.split_once('%').unwrap_or((bare, ""));
    (address.parse::<Ipv6Addr>().is_ok() && !zone.contains(':')).then_some(bare)
}

fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    loop {
        let (prefix, bracket) = rest.split_once('[').map_or((rest, None), |(a, b)| (a, Some(b)));
        if prefix.contains(']') {
            return Err("has a ']' with no '['".to_owned());
        }
        if names[0].len() + prefix.len() > MAX_NAME_LENGTH {
            return Err("is too long for a host name".to_owned());
        }
        names.iter_mut().for_each(|name| name.push_str(prefix));
        let Some(bracket) = bracket else { return Ok(names) };
        let (ranges, after) = bracket.split_once(']').ok_or("has a '[' with no ']'")?;
        let numbers = numbers(ranges, MAX_HOSTS / names.len())?;
        names = names.iter().cartesian_product(&numbers).map(|(a, b)| format!("{a}{b}")).collect();
        rest = after;
    }
}

pub fn numbers(ranges: &str, most: usize) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let (low, high, range) = (low.trim(), high.trim(), excerpt(range, 40));
        let number = |digits: &str| {
            let plain = digits.len() <= MAX_DIGITS && digits.bytes().all(|b| b.is_ascii_digit());
            let number = digits.parse::<u64>().ok().filter(|_| plain);
            number.ok_or_else(|| format!("has '{range}' where a number or LOW-HIGH belongs"))
        };
        let (first, last) = (number(low)?, number(high)?);
        if first > last {
            return Err(format!("has the range {range}, which runs backwards"));
        }
        if last - first >= (most - numbers.len()) as u64 {
            return Err(format!("names more than the limit of {MAX_HOSTS} hosts"));
        }
        // As in Slurm, the low bound sets the width.
        numbers.extend((first..=last).map(|n| format!("{n:0width$}", width = low.len())));
    }
    Ok(numbers)
}

/// The short form of `names`, in their order: `node[01-03,07],login`.
pub fn compress<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    struct Run<'a> {
        first: &'a str,
        prefix: &'a str,
        width: usize,
        numbers: Vec<usize>,
    }
    let mut runs: Vec<Run> = Vec::new();
    for name in names {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[prefix.len()..];
        let is_range = digits.len() <= MAX_DIGITS && !name.contains(':');
        let number = digits.parse::<u32>().ok().filter(|_| is_range);
        let number = number.map(|number| number as usize);
        match (runs.last_mut(), number) {
            (Some(run), Some(number))
                if run.prefix == prefix
                    && !run.numbers.is_empty()
                    && format!("{number:0width$}", width = run.width) == digits =>
            {
                run.numbers.push(number)
            }
            _ => {
                let numbers = Vec::from_iter(number);
                runs.push(Run { first: name, prefix, width: digits.len(), numbers })
            }
        }
    }
    let spell = |run: Run| match run.numbers.len() {
        0 | 1 => run.first.to_owned(),
        _ => format!("{}[{}]", run.prefix, number_ranges(run.numbers, run.width)),
    };
    runs.into_iter().map(spell).join(",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_padded_beyond_any_range_stays_as_it_is() {
        let names = [1, 2].map(|number| format!("n{}{number}", "0".repeat(70_000)));
        assert_eq!(compress(names.iter().map(String::as_str)), names.join(","));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_short_form_expands_to_the_same_names(
            names in prop::collection::vec("(n|gpu-|r1b)[0-2]{0,3}", 1..40)
        ) {
            let names: Vec<&str> = names.iter().map(String::as_str).unique().collect();
            let again = parse(&compress(names.iter().copied())).unwrap();
            prop_assert_eq!(again.iter().map(|host| host.name.as_str()).collect_vec(), names);
        }

        #[test]
        fn no_accepted_name_means_anything_to_a_shell_or_ssh(spec in r"[-a1\[\],:@%;$ .é]{0,12}") {
            for host in parse(&spec).unwrap_or_default() {
                for word in host.user.iter().chain([&host.name]) {
                    prop_assert!(!word.starts_with('-') && !word.contains([';', '$', ' ', '[', ',']));
                }
            }
        }
    }
}
