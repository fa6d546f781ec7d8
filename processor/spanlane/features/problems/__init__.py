"""What people decide about problems, and the webhook that tells them of new and regressed ones."""
