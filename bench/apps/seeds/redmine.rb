# Each name has an issue and a wiki page in the project "office", a user, and a project.
ActiveRecord::Migration.verbose = false
ActiveRecord::Base.connection.migration_context.migrate
ActiveRecord::Base.descendants.each(&:reset_column_information)
Redmine::DefaultData::Loader.load("en")
Setting.notified_events = []

names = ENV["NAMES"].split
admin = User.find_by_login("admin")
admin.update!(password: ENV["PASSWORD"], must_change_passwd: false)
User.current = admin
office = Project.create!(name: "Office", identifier: "office")

names.each.with_index(1) do |name, id|
  user = User.new(firstname: name, lastname: "Smith", mail: "user#{id}@example.com")
  user.id = 100 + id
  user.login = name.downcase
  user.save!
  Member.create!(id: id, project: office, principal: user, roles: [Role.find_by_name("Reporter")])
  Project.create!(id: 100 + id, name: "#{name} works", identifier: name.downcase) if id <= 8
  issue = Issue.create!(project: office, tracker: Tracker.first, author: admin,
                        subject: "#{name} printer jams", description: "Seen on floor #{id}.")
  TimeEntry.create!(issue: issue, user: admin, author: admin, hours: 1, spent_on: Date.today,
                    activity: TimeEntryActivity.first) if id <= 2
  page = WikiPage.new(wiki: office.reload.wiki, title: name)
  page.save_with_content(WikiContent.new(text: "Notes on #{name}.", author: admin))
end
