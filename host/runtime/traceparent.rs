//! A caller's [W3C trace context](https://www.w3.org/TR/trace-context/).

/// The fields of a valid `traceparent`. A later version may have more fields, which are dropped.
pub(super) fn valid_part(traceparent: &str) -> Option<&str> {
    let (known, rest) = traceparent.split_at_checked(55)?;
    let [version, trace, parent, flags] = <[&str; 4]>::try_from(known.split('-').collect::<Vec<_>>()).ok()?;
    let is_hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |field: &str, length| is_hex(field, length) && field.contains(|c| c != '0');
    let ends_well = rest.is_empty() || (version != "00" && rest.starts_with('-'));
    (is_hex(version, 2) && version != "ff" && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2) && ends_well)
        .then_some(known)
}

#[cfg(test)]
mod tests {
    use super::valid_part;

    #[test]
    fn only_a_valid_traceparent_is_kept() {
        let good = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
        let later = good.replacen("00", "01", 1);
        assert_eq!((valid_part(good), valid_part(&format!("{later}-more"))), (Some(good), Some(&*later)));
        for bad in [
            good.to_uppercase(),
            format!("{good}-more"),
            good.replacen("00", "ff", 1),
            good.replace("b7ad6b7169203331", "0000000000000000"),
            good.replace("-01", "-é"),
            String::new(),
        ] {
            assert_eq!(valid_part(&bad), None, "{bad}");
        }
    }
}
