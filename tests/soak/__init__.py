"""Mixed jobs from many clients for a long time, after which nothing may have grown."""
