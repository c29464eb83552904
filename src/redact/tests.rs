use proptest::prelude::*;

use super::*;
use crate::inspect::field_key;
use crate::inspect::tests::fixed_seed;
use crate::model::Field;

const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl";

fn list(pairs: &[(&str, &str)]) -> Vec<Field> {
    let field = |&(name, value): &(&str, &str)| Field {
        name: name.to_owned(),
        key: field_key(name),
        value: value.to_owned(),
        shadow: false,
        in_form: false,
    };
    pairs.iter().map(field).collect()
}

/// In each case `«…»` marks what must become the mask; the rest must stay as it is.
fn check(redact: fn(&str) -> std::borrow::Cow<str>, cases: &[&str]) {
    let secret = regex::Regex::new("(?s)«.*?»").unwrap();
    let wrong: Vec<String> = (cases.iter())
        .map(|case| (redact(&case.replace(['«', '»'], "")).into_owned(), case))
        .filter(|(got, case)| *got != secret.replace_all(case, MASK))
        .map(|(got, case)| format!("{case} gave {got}"))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn targets_lose_credentials_and_keep_ids() {
    check(
        target,
        &[
            "/admin/articles/123?page=2&q=hello+world&author=li&keyword=%E4%B8%AD",
            "/orders/3f2b8c1e-9d4a-4b7e-8a11-0c5d6e7f8a9b/pay",
            "/assets/login/main-4f8a9c0d1e2b3a4c5d6e.js?v=4f8a9c0d1e2b3a4c5d6e",
            "/commit/9fceb02d0ae598e95dc970b74767f19372d61af8",
            "/auth/login/two-factor-authentication",
            "/cb?code=«abc»&x=1&access%5Ftoken=«a%20b»",
            "/o?X-Amz-Credential=«a»&X-Amz-Signature=«b»&X-Amz-Expires=60&sig=«c»&key=«d»&ticket=«e»",
            "/a;jsessionid=«A1B2»/b?x=«1;code=2»",
            "/login?next=/cb?token=«abc»",
            "/x?clave=«a»&mdp=«b»&暗証番号=«c»&apiSchlüssel=«d»&APIキー=«e»&titre=f",
            "/login?next=«%252Fcb%253Ftoken%253Dabc»",
            "/set?name=db_password&value=«x»",
            "/reset/MQ/«c3k2xa-8f7e6d5c4b3a29180f7e6d5c4b3a2918»/",
            "/invite/«3f2b8c1e-9d4a-4b7e-8a11-0c5d6e7f8a9b»",
            "/services/T0001/B0002/«XXXXXXXX»",
            "/api/webhooks/123456789012345678/«aB3dE5fG7hI9jK1lM3nO5pQ7»",
            "/bot«123456789:AAbbccddeeffgghhiijjkkll»/sendMessage",
            "/x?«9f8e7d6c5b4a39281706f5e4»",
            &format!("/files/«{JWT}»/view?t=«{JWT}»"),
        ],
    );
    assert_eq!(
        target("/go?to=https%3A%2F%2Fa.test%2F%3Fcode%3Dabc%26x%3D1"),
        "/go?to=https://a.test/?code=[redacted]%26x=1"
    );
}

#[test]
fn sql_loses_its_passwords() {
    check(
        text,
        &[
            "CREATE USER 'ann'@'%' IDENTIFIED BY '«it''s»'",
            "ALTER USER ann IDENTIFIED WITH caching_sha2_password BY '«x y»'",
            "INSERT INTO users (name, `password`) VALUES ('«ann»', '«hunter2»')",
            "INSERT INTO users (name) VALUES ('forgot password')",
            "create role ann with login password '«hunter2»' valid until '2030-01-01'",
        ],
    );
}

#[test]
fn urls_lose_userinfo_and_fragment_tokens() {
    check(
        url,
        &[
            "https://a.test:8443/@li/posts?to=li@a.test#installation",
            "https://«li:hunter2»@a.test/x",
            "postgres://«app:pa/ss»@db/x",
            "https://a.test/#access_token=«abc»&token_type=bearer",
            "https://a.test/#/reset?token=«abc»",
            "../x?password=«abc»",
        ],
    );
}

#[test]
fn text_loses_secrets_and_keeps_prose() {
    let pem = ["-----BEGIN RSA PRIVATE", "KEY-----\nMII"].join(" ");
    check(
        text,
        &[
            "Note: the bearer of this letter is the author. 发布文章：你好，世界",
            "arn:aws:secretsmanager:us-east-1:123456789012:secret:prod",
            "order 4242424242424241 for task-management-and-planning-tools",
            "paid with «4242 4242 4242 4242».",
            "send Bearer «abc123» along",
            "Wrong API key: don't delete it, nor the password: «hunter» there",
            "password: «the quick brown fox»",
            "my API key: «abc123» and the sort key: date",
            "curl -H 'x'\nAuthorization: «Basic dTpw»\nnext",
            r#"login(user: "li", password: "«a \" b»")"#,
            r#"{\"apiKey\":\"«abc»\",\"a\":1}"#,
            "A=1\nexport DB_SECRET=«x,y»\nPASSWORD=«two words»\nB=2",
            "<user>li</user><password>«x y»</password>",
            "账号 li 密码：«abc123»，请查收",
            "see redis://«:pw»@cache:6379 or https://a.test/?sig=«x» now",
            &format!("use «ghp_{}» or «{JWT}»", "a1".repeat(18)),
            &format!("key «{pem}\n-----END RSA PRIVATE KEY-----» end"),
            &format!("«{pem}»"),
        ],
    );
}

#[test]
fn logins_lose_their_password_and_addresses_are_kept() {
    check(
        text,
        &[
            "root:«x»@tcp(db:3306)/app?parseTime=true",
            "DB=root:«p@ss:w/rd»@tcp(10.0.0.1)/app and more",
            "app:«x»@/app, app:«x»@db, app:«x»@10.0.0.1, app:«x»@[::1]:5432",
            "user:«x»@db.example:5432/app",
            "sqlplus scott/«tiger»@db:1521/app",
            "sqlplus scott/«tiger»@orcl, not actions/checkout@main or @types/node@canary",
            "curl -u ann:«x» --password «y» --token-file path",
            "mailto:li@a.test user:ann@a.test serviceAccount:ci@p.iam.test to: li@a.test",
            "git@a.test:li/site.git actions/checkout@v4 npm:react@18.2.0 at 10:30 @li",
            "nginx:1.27@sha256:0123abcd arn:aws:sts::1:assumed-role/dev/ann@a.test",
            "https://unpkg.test/react@18/umd https://a.test:8443/@li/posts",
        ],
    );
}

#[test]
fn labels_and_graphql_variables_are_followed_in_text() {
    check(
        text,
        &[
            r#"<input value="«x»" type="password">"#,
            r#"{"type":"text","value":"x"}"#,
            r#"set(name: "api_key", value: "«x»")"#,
            r#"query($p: String = "«x»", $n: Int = 3) { a(n: $n, pin: «$p» ) }"#,
            r#"{"query":"{a(n: $n)}","variables":{"n":"1"}}"#,
        ],
    );
    check(
        target,
        &[
            "/graphql?variables=«%7B%22p%22:1%7D»",
            "/graphql?doc_id=7&variables=%7B%22p%22:1%7D",
            "/graphql?query={a(n:$n)}&variables=%7B%22n%22:1%7D",
        ],
    );
}

#[test]
fn fields_are_masked_by_any_part_of_their_name() {
    let value = |name| {
        let fields = list(&[(name, "x1")]);
        field_value(&fields[0], &fields, &[]).into_owned()
    };
    for name in
        "password user[pass1] pwd newPassword2 APIKey x-api-key api.key otp csrfmiddlewaretoken \
        _wpnonce card[number] card.cvv mima 登录密码 credentials[0].a sms_code code PassWord \
        github_pat sas masterkey conn_str Passwort Пароль env.HOME Environment.Variables.db variables[0].value variables.DB_URL"
            .split(' ')
    {
        assert_eq!(value(name), MASK, "{name}");
    }
    for name in
        "title status amount role author keyword 标题 passenger secretary max_tokens sort_key \
        path pattern sass country_code token_type environment variables.input.title Key.id.S shipping value"
            .split(' ')
    {
        assert_eq!(value(name), "x1", "{name}");
    }
}

#[test]
fn a_value_is_masked_by_the_label_beside_it() {
    let cases = [
        ("a[0].key", "STRIPE_URL", false),
        ("a[0].value", "x", true),
        ("a[1].key", "colour", false),
        ("a[1].value", "red", false),
        ("p[0][value][text]", "x", true),
        ("p[0][name]", "password", false),
        ("kind", "Secret", false),
        ("data.tls", "x", true),
    ];
    let all = list(&cases.map(|(name, value, _)| (name, value)));
    let (shown, _) = fields(&all, 99, 99);
    let masked: Vec<_> = shown.iter().map(|field| field.masked).collect();
    assert_eq!(masked, cases.map(|case| case.2));
}

#[test]
fn filler_cannot_crowd_out_a_sensitive_field() {
    let mut pairs = vec![("filler", "你好世界"); 50];
    pairs.extend([("user.role", "su"), ("hidden", "x")]);
    let mut all = list(&pairs);
    all[51].shadow = true;
    let (shown, left_out) = fields(&all, 2, 2);
    assert_eq!(
        serde_json::to_string(&shown).unwrap(),
        r#"[{"name":"filler","value":"你好…"},{"name":"user.role","value":"su","sensitive":true}]"#
    );
    assert_eq!(left_out, 49);
}

#[test]
fn repeats_of_one_sensitive_field_cannot_crowd_out_another() {
    let mut pairs = vec![("items[].price", "1"); 50];
    pairs.push(("role", "admin"));
    assert_eq!(fields(&list(&pairs), 3, 9).0[2].value, "admin");
}

#[test]
fn previews_mask_before_cutting_and_mask_names() {
    let all = list(&[("note", JWT), ("9f8e7d6c5b4a39281706f5e4", "")]);
    let (shown, _) = fields(&all, 9, 15);
    assert_eq!([&shown[0].value, &shown[1].name], [MASK; 2]);
}

#[test]
fn only_harmless_headers_are_shown() {
    let cases = [
        ("accept", "text/html", "text/html"),
        ("cookie", "a=b", MASK),
        ("x-unheard-of", "abc", MASK),
        (
            "referer",
            "http://a.test/?code=1",
            "http://a.test/?code=[redacted]",
        ),
    ];
    let sent = (cases.iter())
        .map(|(name, value, _)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    let values: Vec<_> = headers(&sent).into_iter().map(|it| it.value).collect();
    assert_eq!(values, cases.map(|case| case.2));
}

proptest! {
    #![proptest_config(fixed_seed(1, 1000))]

    #[test]
    fn any_text_is_previewed_within_its_limit(
        input in r#"(://|token|password|value|密码|：|%25|%3D|Bearer |[/?#&=;:@.<>"'\\\[\] \n]|\PC){0,40}"#,
    ) {
        for redact in [target, path, url, text] {
            redact(&input);
        }
        let (shown, _) = fields(&list(&[(&input, &input), ("name", "pwd")]), 5, 10);
        prop_assert!(shown[0].value.chars().count() <= 11);
    }

    #[test]
    fn a_planted_secret_never_survives(
        name in "(user_|new|x-)?(Password|Token|Secret|ApiKey|Pwd)[12]?",
        secret in "Zq[A-Za-z0-9]{6,30}",
        filler in "[a-z 中]{0,12}",
    ) {
        let link = format!("https://a.test/p?a=1&{name}={secret}#top");
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        for carrier in [
            link.clone(),
            format!("/go?next={}", encode(&link)),
            format!("/go?next={}", encode(&format!("/on?to={}", encode(&link)))),
            format!("/p;{name}={secret}"),
            format!("{filler} ftp://li:{secret}@a.test {filler}"),
            format!("{filler} {name} = '{filler}{secret}' {filler}"),
            format!(r#"{filler}{{"{name}": "{secret}"}}"#),
        ] {
            let all = list(&[("note", &carrier), (&carrier, ""), (&name, &secret)]);
            let output = format!("{:?} {}", fields(&all, 9, 999), target(&format!("/?q={}", encode(&carrier))));
            prop_assert!(!output.contains(&secret), "{output}");
        }
    }
}
