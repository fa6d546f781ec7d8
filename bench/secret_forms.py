"""Made-up secrets, and the forms in which tools print them. `%s` is the secret's place."""

import base64
import json
import random
import string
import uuid
from collections.abc import Iterator

TUNED = [
    "\x1b[32msk-proj-%s\x1b[0m",
    "\x1b[1mpassword\x1b[0m: \x1b[33m%s\x1b[0m",
    'os.environ["VOYAGE_API_KEY"] = "%s"',
    'os.environ.setdefault("SEARCH_API_KEY", "%s")',
    'client_secret: str = "%s"',
    'apiKey := "%s"',
    "'password' => '%s',",
    'conn.setPassword("%s");',
    "Secret Key: %s",
    "**API key:** `%s`",
    "| password | %s |",
    "The password for user admin is %s.",
    "<ApiKey>%s</ApiKey>",
    '<add key="DbPassword" value="%s"/>',
    "<key>Password</key>\n<string>%s</string>",
    "- name: SMTP_PASSWORD\n  value: %s",
    '{"name": "GITHUB_TOKEN", "value": "%s"}',
    "password: |\n  %s",
    "mysql://root:x/%s@db/shop",
    "MAIL_PASS=%s",
    "SEARCH_ADMIN_KEY=%s",
    "WEATHER_KEY=%s",
    "machine example.com login me password %s",
    "mysql -u root -p%s shop",
    "CREATE USER app WITH PASSWORD '%s';",
    "{&quot;password&quot;:&quot;%s&quot;}",
    '{"auths": {"registry.example": {"auth": "%s"}}}',
    "Authorization: Bearer %s",
    '{"access_token": "%s"}',
    "login --token %s",
    "ENV NPM_TOKEN=%s",
    "ENV API_SECRET %s",
    '$env:SERVICE_API_KEY = "%s"',
    "set -x DEPLOY_TOKEN %s",
    'const accessToken: string = "%s";',
    'private static final String DB_PASSWORD = "%s";',
    "define('AUTH_KEY', '%s');",
    "spring.datasource.password=%s",
    "//registry.example/:_authToken=%s",
    "aws_secret_access_key = %s",
    '+ admin_password = "%s"',
    "--from-literal=password=%s",
    "helm install db --set auth.rootPassword=%s",
    "> X-Auth-Token: %s\r",
    "headers=[(b'x-api-key', b'%s')]",
    "Your temporary password is: %s",
    "Here is the new API key - %s",
    "Use the token %s to sign in.",
    "Generated key: %s",
    "│ client_secret │ %s │",
    '<input type="password" value="%s">',
    '<wsse:Password Type="PasswordText">%s</wsse:Password>',
    'level=info msg="connected" token=%s',
    "requirepass %s",
    'auth=("ada", "%s")',
    "https://%s@git.example/repo.git",
    "grant_type=refresh&client_secret=%s&scope=a",
    "Settings(db_password=SecretStr('%s'))",
    "  client-key-data: %s",
    "user,password\nada,%s",
    "ARG GITLAB_TOKEN=%s",
    "setx SERVICE_API_KEY %s",
    'Environment="DB_PASSWORD=%s"',
    'let api_key = String::from("%s");',
    'val clientSecret = "%s"',
    'config :app, secret_key_base: "%s"',
    'req.Header.Set("X-Api-Key", "%s")',
    "PRIVATE-TOKEN: %s",
    "Ocp-Apim-Subscription-Key: %s",
    "Endpoint=sb://bus.example/;SharedAccessKey=%s",
    "jdbc:postgresql://db/shop?user=app&password=%s",
    "sqlplus app/%s@db",
    "echo %s | docker login --password-stdin",
    "git config user.token %s",
    "Unseal Key 1: %s",
    "Root Token: %s",
    "Incorrect API key provided: %s.",
    "A temporary password is generated for root@localhost: %s",
    "Log in as admin with %s",
    "Passwort: %s",
    "I changed the password to %s yesterday.",
    "password:  8 bytes\ntoken:     %s",
    '{"SecretAccessKey": "%s"}',
    '{"ParameterKey": "DbPassword", "ParameterValue": "%s"}',
    '<property name="password">%s</property>',
    "<td>API key</td><td>%s</td>",
    "Credentials(user=ada, secret=%s)",
    "https://app.example/#access_token=%s&state=1",
    'psk="%s"',
]


def secrets(seed: int, count: int) -> Iterator[str]:
    """Of each of five kinds: letters and digits, hex, base64, a UUID and a generated password."""
    rng, letters = random.Random(seed), string.ascii_letters + string.digits
    for _ in range(count):
        yield "".join(rng.choices(letters, k=rng.randint(20, 48)))
        yield rng.randbytes(16).hex()
        yield base64.urlsafe_b64encode(rng.randbytes(32)).decode()
        yield str(uuid.UUID(bytes=rng.randbytes(16)))
        yield "".join(rng.choices(letters, k=16)) + rng.choice("!#$%") + "".join(rng.choices(letters, k=3))


def depths(text: str) -> tuple[str, str, str]:
    """As it is, in JSON, and in JSON in JSON."""
    once = json.dumps({"text": text, "next": 1})
    return text, once, json.dumps([once])


def survives(secret: str, scrubbed: str) -> bool:
    """Whether any eight characters of it in a row are left."""
    return any(secret[n : n + 8] in scrubbed for n in range(len(secret) - 7))
