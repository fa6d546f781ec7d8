"""Forms for which no rule was written or changed, to tell how the rules do elsewhere. `%s` is the secret's place.

Whoever changes a rule for one of these moves it to `secret_forms.TUNED`, and first writes new forms to replace it.
"""

import string

from bench.secret_forms import LETTERS, Shaped

FORMS = [
    # What commands print.
    '{\n  "appId": "4f1c2a",\n  "displayName": "deploy",\n  "password": "%s",\n  "tenant": "contoso"\n}',
    "Key                 Value\n---                 -----\nrole_id             web\nsecret_id           %s",
    '{\n    "Parameter": {\n        "Name": "/shop/db",\n        "Type": "SecureString",\n        "Value": "%s"',
    "Please use the following password to proceed to installation:\n\n%s\n\nThis may also be found at:",
    "Password for the [elastic] user successfully reset.\nNew value: %s",
    "protocol=https\nhost=git.example\nusername=ada\npassword=%s",
    "    Environment:\n      POSTGRES_USER:      shop\n      POSTGRES_PASSWORD:  %s\n    Mounts:",
    '"Env": [\n    "PATH=/usr/local/bin:/usr/bin",\n    "RABBITMQ_DEFAULT_PASS=%s"\n],',
    # Commands.
    "+ curl -sS -H 'DD-API-KEY: %s' https://api.example.com/v1/validate",
    "rabbitmqctl add_user shop %s",
    "twine upload -u __token__ -p %s dist/*",
    "nmcli device wifi connect Office password %s",
    "aws configure set aws_secret_access_key %s --profile deploy",
    # Configuration.
    "db.internal:5432:shop:app:%s",
    "remote_write:\n  - url: https://metrics.example/push\n    basic_auth:\n      username: 4711\n      password: %s",
    "[remote]\ntype = b2\naccount = 0021f3\nkey = %s",
    '"mcpServers": {"search": {"command": "npx", "env": {"BRAVE_API_KEY": "%s"}}}',
    "CELERY_BROKER_URL=amqps://shop:%s@mq.example:5671/orders",
    # Logs, errors and pages.
    '10.0.0.7 - - [02/Mar/2026:10:14:07 +0000] "GET /v2/feed?apikey=%s&limit=5 HTTP/1.1" 200 512',
    "Using generated security password: %s\n\nThis generated password is for development use only.",
    '1767607447.123456 [0 10.0.0.7:50312] "AUTH" "default" "%s"',
    "config: {\n    headers: Object [AxiosHeaders] {\n      Accept: '*/*',\n      'xi-api-key': '%s'\n    },",
    '- textbox "Password" [ref=e12]: %s\n- button "Sign in" [ref=e13]',
    # Code.
    'client = Client("AC9f86d081884c7d659a2feaa0c55ad015", "%s")',
    "const token = jwt.sign({ sub: user.id }, '%s', { expiresIn: '1h' });",
    "-    'PASSWORD': '%s',\n+    'PASSWORD': os.environ['DB_PASSWORD'],",
]

SHAPED: list[Shaped] = [
    ("const resend = new Resend('re_Ht4sK9wq_%s');", LETTERS, 24),
    ("Sentry.init({ dsn: 'https://%s@o4711.ingest.example/42' });", string.hexdigits[:16], 32),
    ("otpauth://totp/Shop:ada?secret=%s&issuer=Shop", string.ascii_uppercase + "234567", 32),
    ("Use this token to access the HTTP API:\n7213456789:AA%s", LETTERS + "_-", 33),
]
